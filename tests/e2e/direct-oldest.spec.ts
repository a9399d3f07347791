// Direct mode on the oldest API server.

import { OLDEST } from "../support/cluster.ts";
import { test } from "../support/direct.ts";
import { expect } from "../support/fixtures.ts";
import { handshakes } from "../support/http.ts";

test.use({ kubernetes: OLDEST });

test("with only v4, a shell still gives its exit code @sandbox", async ({ ui, page, token }) => {
  const sockets = await handshakes(page);
  await ui.shell(token);
  await ui.enter("exit 6");
  await expect(ui.status).toHaveText("Exited with code 6");
  expect(sockets.at(-1)?.reply["sec-websocket-protocol"]).toBe("v4.channel.k8s.io");
});
