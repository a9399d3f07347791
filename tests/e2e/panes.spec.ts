// Shells and tools side by side, typing into several, and a terminal's actions.

import fs from "node:fs";
import type { Locator } from "@playwright/test";
import { unique } from "../support/cluster.ts";
import { expect, test } from "../support/fixtures.ts";
import { inspect } from "../support/look.ts";
import { replicaOf, requireConfinement } from "../support/pods.ts";

const width = async (tile: Locator): Promise<number> => Math.round((await tile.boundingBox())?.width ?? 0);

test("a shell, its files and another pod's log share a tab that outlasts a reload", async ({ ui, page, cluster }) => {
  const tiles = page.locator(".tile:visible");
  const shell = page.locator(".pane");
  await ui.shell((await cluster.userWith("shell", "files", "logs")).token);
  await ui.run("cd /etc; kept=yes");
  await ui.button("Files").click();
  await expect(page.getByLabel("Path")).toHaveValue("/etc");
  await page.keyboard.press("Control+Shift+B");
  await page.getByRole("dialog").getByRole("combobox").pressSequentially("logs test-ns/bash-pod\n");
  await expect(tiles.last().locator(".tile-head")).toContainText("Logs · test-ns / bash-pod");
  await expect(page.locator("div.tab")).toHaveCount(1);
  await inspect(page, "three panes");

  await page
    .getByRole("separator")
    .first()
    .hover({ position: { x: 3, y: 99 } });
  await page.mouse.down();
  await page.mouse.move(480, 300);
  await page.mouse.up();
  await page.keyboard.press("Control+Shift+]");
  await expect(ui.pane.locator("textarea")).toBeFocused();
  await page.keyboard.press("Control+Shift+ArrowRight");
  await expect.poll(() => width(shell)).toBe(516);
  await page.keyboard.press("Control+Shift+Enter");
  await ui.reload();
  await expect(tiles).toHaveCount(1);
  await ui.button("Show 2 more").click();
  await expect.poll(() => width(shell)).toBe(516);
  await expect(page.getByLabel("Path")).toHaveValue("/etc");
  expect(await ui.run("echo $kept")).toBe("yes");

  await shell.getByRole("button", { name: "Actions" }).click();
  await inspect(page, "a pane's menu");
  await page.keyboard.press("ArrowUp");
  await expect(page.getByRole("menuitem", { name: "Close this pane" })).toBeFocused();
  await page.keyboard.press("Escape");
  await ui.choose("Move to a tab of its own");
  await expect(page.locator("div.tab")).toHaveCount(2);
  expect(await ui.run("echo $kept")).toBe("yes");
});

test("a workload's replicas open in a grid, and only those that listen are typed into", async ({
  ui,
  page,
  cluster,
  token,
}) => {
  requireConfinement(cluster);
  const owner = replicaOf(unique("web"), {});
  const pods = (await Promise.all([1, 2, 3].map(() => cluster.pod(["app"], owner)))).sort();
  const written = (): Promise<string[]> =>
    Promise.all(pods.map((pod) => cluster.exec("cat /tmp/typed 2>/dev/null; true", pod)));
  await ui.shell(token, pods[1]);
  await ui.choose("Open all replicas in a grid");
  await expect(page.locator(".pane:visible .state")).toHaveText(pods.map(() => "Connected"));
  await ui.prompt();
  await page.keyboard.press("Control+Shift+A");
  await expect(ui.button("Typing into 3")).toHaveCount(3);
  await ui.run("printf a >>/tmp/typed");
  await inspect(page, "typing into three shells");
  await ui.button("Typing into 3").last().click();
  await ui.paste("printf b >>/tmp/typed\n");
  await ui.button("Paste").click();
  await expect.poll(written).toEqual(["ab", "ab", "a"]);
  await page.keyboard.press("Control+Shift+A");
  await ui.run("printf c >>/tmp/typed");
  expect(await written()).toEqual(["abc", "ab", "a"]);
});

test("the scrollback is saved, and a terminal's question is answered by keyboard", async ({ ui, page, token }) => {
  await ui.shell(token);
  await ui.run("seq 100; seq -s ' ' 100");
  const saving = page.waitForEvent("download");
  await page.keyboard.press("Control+Shift+K");
  await page.getByRole("dialog").getByRole("combobox").pressSequentially("save the scroll\n");
  const numbers = Array.from({ length: 100 }, (_, at) => at + 1);
  expect(fs.readFileSync(await (await saving).path(), "utf8")).toContain(`${numbers.join("\n")}\n${numbers.join(" ")}`);
  await expect(page.getByLabel("Terminal input")).toBeFocused();
  for (const key of ["Tab", "Control+Shift+Y"]) {
    await ui.enter("exit");
    await ui.button("New shell").waitFor();
    await page.keyboard.press(key);
    await expect(ui.button("New shell")).toBeFocused();
    await page.keyboard.press("Enter");
    await ui.shows(/new process(?![^]*exit)[^]*[#$]$/);
  }
});
