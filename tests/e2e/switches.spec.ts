// Features that the operator has turned off.

import { on, once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import { WebSocket } from "ws";
import { NAMESPACE } from "../support/cluster.ts";
import { test as base, expect } from "../support/fixtures.ts";
import type { Gateway } from "../support/gateway.ts";
import { bearer, send, subprotocol } from "../support/http.ts";
import { scratch } from "../support/network.ts";
import { drop, toolLink } from "../support/operations.ts";

const secret = "s".repeat(32);

/** In `strict` all is off. In `usual` only run-on-many is, by the flag. */
const test = base.extend<{ fleet: Gateway }>({
  fleet: async ({ serve, cluster }, use) => {
    const file = path.join(scratch(), "porthole.json");
    const clusters = [
      { name: "strict", context: cluster.name, disable: ["files", "sharing", "previews", "debug-containers"] },
      { name: "usual", context: cluster.name },
    ];
    fs.writeFileSync(file, JSON.stringify({ clusters }));
    await use(await serve(["--config", file, "--disable=run-on-many"]));
  },
});

/** Sends `frames` on a new socket, and gives the first answer that matches `last`. */
async function answer(url: string, protocols: string[], frames: unknown[], last: RegExp): Promise<string> {
  const socket = new WebSocket(url, protocols);
  const answers = on(socket, "message", { close: ["close"] });
  await once(socket, "open");
  for (const frame of frames) socket.send(JSON.stringify(frame));
  for await (const [message] of answers) if (last.test(`${message}`)) return (socket.close(), `${message}`);
  throw new Error("the socket closed with no answer");
}

test("the gateway refuses each feature where it is off, and only there", async ({ fleet, token }) => {
  const refused = async (cluster: string): Promise<string[]> => {
    const target = { cluster, namespace: NAMESPACE, pod: "no-such-pod" };
    const operate = (operation: unknown): Promise<string> => {
      const protocols = ["v1.operations.porthole", subprotocol(token)];
      return answer(`${fleet.url}api/operations`, protocols, [[1, { Start: [target, operation] }]], /"End"/);
    };
    const ask = (frame: object): Promise<string> => {
      const frames = [{ hello: { cluster, secret, client: secret } }, frame, "list"];
      const protocols = ["v1.session.porthole", subprotocol(token)];
      return answer(`${fleet.url}api/sessions`, protocols, frames, /^\{"(refused|ended|sessions)"/);
    };
    const post = async (route: string, body: object): Promise<string> =>
      `${(await send(fleet, route, bearer(token), JSON.stringify(body))).headers["x-porthole-source"]}`;
    const answers = {
      list: await operate({ List: "/" }),
      directories: await operate("Directories"),
      download: await operate({ Download: "/etc/passwd" }),
      upload: await operate({ Upload: { path: "/tmp/x", size: 0, overwrite: false } }),
      mayRun: await operate("MayRun"),
      run: await operate({ Run: { pods: ["no-such-pod"], command: "true", seconds: 5 } }),
      share: await ask({ share: { stream: 1, on: true } }),
      watch: await ask({ watch: { stream: 1, key: "key" } }),
      preview: await post("/api/previews", { ...target, secret, action: "open", port: 80 }),
      debug: await post("/api/debug", { target: { ...target, pod: "test-pod" }, add: { image: "unlisted" } }),
    };
    return Object.entries(answers).flatMap(([name, text]) => (text.includes("turned-off") ? [name] : []));
  };
  expect((await refused("strict")).join(" ")).toBe(
    "list directories download upload mayRun run share watch preview debug",
  );
  expect(await refused("usual")).toEqual(["mayRun", "run"]);
});

test("the page says why each is unavailable, and shells still work", async ({ ui: usual, page, fleet, token }) => {
  const ui = usual.at(fleet.url, "strict");
  const why = (what: string) => page.getByText(`operator has turned off ${what} for strict.`).filter({ visible: true });
  await ui.shell(token);
  await ui.button("Share").click();
  await expect(why("sharing")).toBeVisible();
  await expect(ui.button("Make a link")).toHaveCount(0);
  await page.keyboard.press("Escape");
  await drop(ui, "notes.txt");
  await expect(why("files")).toBeVisible();
  await ui.button("Dismiss").click();
  for (const [tool, what] of Object.entries({ files: "files", ports: "previews", run: "run on many" })) {
    await page.goto(ui.url + toolLink(ui, tool, "test-pod"));
    await expect(why(what)).toBeVisible();
  }
  await page.goto(ui.url + toolLink(ui, "debug", "test-pod"));
  await expect(page.getByRole("region", { name: "Debug container" })).toContainText(/Unavailable: .* turned debug/);
  await expect(ui.button("Add and open")).toHaveCount(0);
});
