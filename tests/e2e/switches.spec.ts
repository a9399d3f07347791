// Features that the operator has turned off.

import fs from "node:fs";
import path from "node:path";
import { tryEveryFeature } from "../support/features.ts";
import { test as base, expect } from "../support/fixtures.ts";
import type { Gateway } from "../support/gateway.ts";
import { scratch } from "../support/network.ts";
import { drop, toolLink } from "../support/operations.ts";

/** In `strict` all is off. In `usual` only run-on-many is, by the flag. */
const test = base.extend<{ fleet: Gateway }>({
  fleet: async ({ serve, cluster }, use) => {
    const file = path.join(scratch(), "porthole.json");
    const clusters = [
      {
        name: "strict",
        context: cluster.name,
        disable: ["files", "sharing", "previews", "port-forward", "debug-containers"],
      },
      { name: "usual", context: cluster.name },
    ];
    fs.writeFileSync(file, JSON.stringify({ clusters }));
    await use(await serve(["--config", file, "--disable=run-on-many"]));
  },
});

test("the gateway refuses each feature where it is off, and only there", async ({ fleet, token }) => {
  const refused = async (cluster: string): Promise<string[]> => {
    const answers = Object.entries(await tryEveryFeature(fleet, cluster, token));
    return answers.flatMap(([name, text]) => (text.includes("turned-off") ? [name] : []));
  };
  expect((await refused("strict")).join(" ")).toBe(
    "list directories download upload read save change mayRun run share watch preview debug forward",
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
