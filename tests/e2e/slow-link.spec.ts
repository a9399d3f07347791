// Local echo, and transfers whose link is cut.

import { randomBytes } from "node:crypto";
import fs from "node:fs";
import { Console } from "../support/console.ts";
import { expect, test } from "../support/fixtures.ts";
import { inspect } from "../support/look.ts";
import { type Defer, Wire, scratch } from "../support/network.ts";
import { browse, download, md5, nothingLeft, toolLink, transfers } from "../support/operations.ts";
import { requireConfinement } from "../support/pods.ts";
import { SlowLink } from "../support/slow-link.ts";

const SIZE = 16_000_000;

/** Gives the function that takes the texts of all guesses drawn since its last call. */
async function watchGuesses(ui: Console): Promise<() => Promise<string[]>> {
  const seen = await ui.pane.locator(".xterm-screen").evaluateHandle((screen) => {
    const texts: string[] = [];
    new MutationObserver((changes) => {
      for (const node of changes.flatMap((change) => [...change.addedNodes])) texts.push(node.textContent ?? "");
    }).observe(screen, { childList: true });
    return texts;
  });
  return () => seen.evaluate((texts) => texts.splice(0));
}

test("on a slow link keys are drawn at once, but never a password's", async ({ ui, page, gateway, token, defer }) => {
  await ui.at(`http://127.0.0.1:${await new SlowLink(200, 1e9, defer).to(gateway.port)}/`).shell(token);
  const guesses = await watchGuesses(ui);
  /** Types one key, waits for its echo, and types the rest. */
  const typeLine = async (line: string): Promise<void> => {
    await page.keyboard.type(line.slice(0, 1));
    await ui.shows(new RegExp(`# ${line.slice(0, 1)}$`));
    await page.keyboard.type(line.slice(1));
  };
  await typeLine("echo onf");
  for (const key of ["Backspace", "e", "ArrowLeft", "ArrowRight", "Enter"]) await page.keyboard.press(key);
  await ui.shows(/\none\n.*#$/);
  expect((await guesses()).join("\n")).toContain("nf");
  await expect(ui.pane.locator(".guess")).toHaveCount(0);

  for (const [reader, isTypedAhead] of [
    ["read -s -p PIN: p", false],
    ["stty -echo; printf PIN:; read p; stty echo", false],
    ["sleep 0.3; read -s p", true],
    ["stty -echo; printf PIN:; p=; while read -sn1 c && [ $c ]; do p=$p$c; printf '*'; done; stty echo", false],
  ] as const) {
    await typeLine(`${reader}; echo; echo got-\${#p}\n`);
    if (!isTypedAhead) await ui.shows(/\nPIN:$/);
    await page.keyboard.type("QZQZQZQZ\n", { delay: 90 });
    await ui.shows(/\ngot-8\n.*#$/);
    expect((await guesses()).join(""), reader).not.toMatch(/[QZ]/);
  }

  await ui.button("Settings").click();
  await page.getByLabel("On a slow link").uncheck();
  await inspect(page, "the setting of local echo");
  await page.keyboard.press("Escape");
  await ui.pane.locator(".widget").click();
  await guesses();
  await typeLine("echo two\n");
  await ui.shows(/^two$/m);
  expect(await guesses()).toEqual([]);
});

/** Opens a pod's /tmp in Files, over a link that takes seconds for `SIZE` bytes. */
async function openFiles(ui: Console, port: number, token: string, pod: string, defer: Defer) {
  const link = new SlowLink(10, 40e6, defer);
  const wire = await Wire.to(await link.to(port), defer);
  await ui.at(wire.url).signIn(token, toolLink(ui, "files", pod));
  await browse(ui, "/tmp");
  const start = link.bytes;
  const moved = (): number => (link.bytes - start) / SIZE;
  return { wire, moved, halfway: () => expect.poll(moved, { intervals: [20] }).toBeGreaterThan(0.5) };
}

test("an upload goes on where its link was cut", async ({ ui, page, cluster, gateway, token, defer }) => {
  requireConfinement(cluster);
  const [pod, local] = [await cluster.pod(), test.info().outputPath("big")];
  fs.writeFileSync(local, randomBytes(SIZE));
  const { wire, moved, halfway } = await openFiles(ui, gateway.port, token, pod, defer);
  await page.locator("input[type=file][multiple]").setInputFiles(local);
  await halfway();
  wire.blackHole();
  await expect(transfers(ui)).toContainText("The connection is cut", { timeout: 90_000 });
  wire.down();
  await inspect(page, "a transfer whose link is cut");
  wire.restore();
  await expect(transfers(ui)).toContainText("16 MB. Checked");
  expect(await cluster.exec("md5sum </tmp/big; ls -A /tmp", pod)).toBe(`${await md5(local)}  -\nbig\n`);
  expect(moved()).toBeLessThan(1.4);

  // The file changes while the link is down.
  await page.locator("input[type=file][multiple]").setInputFiles(local);
  await ui.button("Replace it").click();
  await expect(transfers(ui).last()).toContainText(/\d MB of/);
  wire.down();
  await expect(transfers(ui).last()).toContainText("The connection is cut");
  const before = await md5(local);
  fs.writeFileSync(local, randomBytes(SIZE));
  wire.restore();
  await expect(transfers(ui).last()).toContainText("It may have changed");
  await expect.poll(() => cluster.exec("md5sum </tmp/big; ls -A /tmp", pod)).toBe(`${before}  -\nbig\n`);
});

test("a download goes on where its link was cut, unless the file has changed", async ({
  playwright,
  launchOptions,
  cluster,
  gateway,
  token,
  defer,
}) => {
  requireConfinement(cluster);
  const pod = await cluster.pod();
  const sum = await cluster.exec(`head -c ${SIZE} /dev/urandom >/tmp/big; md5sum </tmp/big`, pod);
  await cluster.exec("truncate -s 200M /tmp/other", pod);
  // Only a browser with a profile has a list of downloads.
  const downloadsPath = scratch();
  const browser = await playwright.chromium.launchPersistentContext(scratch(), { ...launchOptions, downloadsPath });
  defer(() => browser.close());
  const [list, ui] = [await browser.newPage(), new Console(await browser.newPage(), gateway.url, cluster.name)];
  await list.goto("chrome://downloads");
  const { wire, moved, halfway } = await openFiles(ui, gateway.port, token, pod, defer);
  const cutAndResume = async (words: RegExp): Promise<void> => {
    wire.cut();
    await expect(transfers(ui).last()).toContainText(words);
    const newest = list.locator("downloads-item").first();
    await newest.getByRole("button", { name: "More actions" }).click();
    await newest.getByRole("menuitem", { name: "Resume" }).click();
  };

  const address = (await download(ui, "Download big")).url();
  await halfway();
  expect((await fetch(address, { headers: { range: "bytes=1-", "if-range": '"0"' } })).status).toBe(410);
  // The rest may all be in the kernel's buffers already.
  await cutAndResume(/Resume it|Checked/);
  await expect(transfers(ui)).toContainText("16 MB. Checked");
  const whole = (): string[] => fs.readdirSync(downloadsPath).filter((name) => !name.endsWith(".crdownload"));
  await expect.poll(whole).toHaveLength(1);
  expect(await md5(`${downloadsPath}/${whole()[0]}`)).toBe(sum.slice(0, 32));
  expect(moved()).toBeLessThan(1.4);

  await download(ui, "Download other");
  await expect.poll(moved).toBeGreaterThan(1.6);
  await cluster.exec("printf new | dd of=/tmp/other conv=notrunc 2>/dev/null", pod);
  await cutAndResume(/Resume it in the browser’s list of downloads/);
  await expect(transfers(ui).last()).toContainText("The file changed while its download was interrupted.");
  await nothingLeft(cluster, pod);
  expect(whole()).toHaveLength(1);
});
