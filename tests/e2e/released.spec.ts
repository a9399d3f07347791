// What a released version stored still opens. tests/released has the samples.

import fs from "node:fs";
import path from "node:path";
import { Library, relayed } from "../support/audit.ts";
import { test as base, expect } from "../support/fixtures.ts";
import type { Gateway } from "../support/gateway.ts";
import { scratch } from "../support/network.ts";
import { toolLink } from "../support/operations.ts";
import { ROOT } from "../support/programs.ts";

const SAMPLES = path.join(ROOT, "tests/released/076101d");
const sample = (name: string): string => fs.readFileSync(path.join(SAMPLES, name), "utf8");

const test = base.extend<{ copy: string; upgraded: Gateway; admin: string }>({
  copy: async ({}, use) => {
    const folder = scratch();
    fs.cpSync(SAMPLES, folder, { recursive: true });
    await use(folder);
  },
  // It starts in the configuration file's folder, as the released one did.
  upgraded: async ({ serve, copy }, use) => use(await serve(["--config", "porthole.yaml"], {}, copy)),
  // The recordings are this user's, who alone is the same in every sandbox.
  admin: async ({ cluster }, use) =>
    use(await cluster.kubectl(["config", "view", "--raw", "--minify", "-o", "jsonpath={.users[0].user.token}"])),
});

test("a released configuration file is obeyed @sandbox", async ({ ui, upgraded, token }) => {
  expect(new URL(upgraded.url).pathname).toBe("/porthole/");
  ui = ui.at(upgraded.url, "second");
  await ui.shell(token);
  await expect(ui.page.getByText("Rehearsal without files").filter({ visible: true }).first()).toBeVisible();
  await expect(ui.pane.locator(".recorded")).toHaveText("Recorded");
  await ui.page.goto(ui.url + toolLink(ui, "files", "test-pod"));
  await expect(ui.page.getByText("operator has turned off files").filter({ visible: true })).toBeVisible();
});

test("a released audit log is continued in its own form @sandbox", async ({ upgraded, copy, cluster, admin }) => {
  const before = sample("audit.jsonl");
  const log = (): string => fs.readFileSync(path.join(copy, "audit.jsonl"), "utf8");
  const lines = (text: string): Record<string, unknown>[] =>
    text
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  const varying = { time: expect.any(String), id: expect.any(String), recording: expect.any(String) };
  const [start, end] = lines(before).filter((line) => line.protocol === "channel");

  await relayed(upgraded, cluster, admin, "echo relayed; echo command");
  await expect
    .poll(() => lines(log().slice(before.length)))
    .toMatchObject([
      { ...start, ...varying },
      { ...end, ...varying, seconds: expect.any(Number) },
    ]);
  expect(log().slice(0, before.length)).toBe(before);
});

test("released recordings are their owner's, and replay whole @sandbox", async ({ ui, upgraded, cluster, admin }) => {
  const library = new Library(upgraded, cluster, admin);
  const { recordings } = await library.list("mine");
  expect(recordings).toMatchObject([
    { user: "admin", pod: "api-5f6c8d7b94-m8r4t", command: null, end: null },
    { user: "admin", pod: "test-pod", command: "sh -c 'echo relayed; echo command'", end: { seconds: 0, whole: true } },
    { user: "admin", pod: "test-pod", command: null, end: { seconds: 3, whole: true } },
  ]);
  expect((await library.list("user=adm&pod=api&until=2027-01-01")).recordings).toEqual(recordings.slice(0, 1));
  for (const { id } of recordings) {
    const folder = path.join("recordings/sandbox", id.slice(0, 8), id);
    const parts = fs.readdirSync(path.join(SAMPLES, folder)).filter((name) => name.endsWith(".cast"));
    const stored = parts.toSorted().map((name) => sample(path.join(folder, name)));
    expect((await library.cast(id)).text).toBe(stored.join(""));
  }

  ui = ui.at(upgraded.url);
  await ui.signIn(admin, toolLink(ui, "recordings"));
  const rows = ui.page.getByRole("list", { name: "Recordings" }).getByRole("listitem");
  await expect(rows).toHaveCount(3);
  for (const [index, lastOutput] of ["second write", "command", "pr€ce: 42"].entries()) {
    await rows.nth(index).getByRole("button", { name: "Replay" }).click();
    await expect(ui.page.locator(".ap-term")).toContainText(lastOutput);
    await ui.button(/^Close Recordings \d/).click();
    await ui.button("Recordings").click();
  }
});

test("the page takes released settings", async ({ ui, token }) => {
  const stored = sample("local-storage.json").replaceAll("http://127.0.0.1:8080/porthole/", ui.url);
  await ui.page.addInitScript((entries) => Object.assign(localStorage, entries), JSON.parse(stored));
  await ui.shell(token);
  expect(await ui.terminal(({ options }) => [options.fontSize, options.theme?.background])).toEqual([20, "#0d1419"]);
});
