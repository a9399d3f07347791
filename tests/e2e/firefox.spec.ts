// The main flows, in Firefox. Every other browser test runs in Chromium.

import { createHash, randomBytes } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { AuditLog } from "../support/audit.ts";
import { type Cluster, NAMESPACE, unique } from "../support/cluster.ts";
import { type Tab, test } from "../support/firefox.ts";
import { expect } from "../support/fixtures.ts";
import { Wire, scratch } from "../support/network.ts";
import { scripted } from "../support/operations.ts";
import { Site, policy, terminal } from "../support/portal.ts";

/** A download of what `seq 3` logged. */
const LOG = /^\S+ 1\n\S+ 2\n\S+ 3\n$/;

const link = (cluster: Cluster, pod: string, tool = ""): string => `#/${cluster.name}/${tool}${NAMESPACE}/${pod}`;
const size = (tab: Tab): Promise<string> => tab.terminal(({ rows, cols }) => `${rows} ${cols}`);

test("a pasted token leads to a shell that types, copies, pastes and resizes", async ({ tab, gateway, token }) => {
  await tab.signIn(gateway.url, token);
  await tab.focused("input");
  await tab.page.keyboard.type("test-pod");
  await tab.reads("a.pod", /^test-pod$/);
  await tab.press("Enter");
  await tab.prompt();
  expect(await tab.run("echo $((6 * 7)) $(hostname) é日本")).toBe("42 test-pod é日本");

  const before = await size(tab);
  await tab.page.setViewport({ width: 900, height: 600 });
  await expect.poll(() => size(tab)).not.toBe(before);
  await expect.poll(async () => (await tab.run("stty size")) === (await size(tab))).toBe(true);

  await tab.enter("clear; echo first second");
  await tab.shows(/^first second\n.*[#$]$/m);
  await tab.terminal((terminal) => terminal.select(6, terminal.buffer.active.baseY, 6));
  await tab.press("Control", "Shift", "C");
  await expect.poll(() => tab.clipboard()).toBe("second");

  await tab.paste("echo yes-$((1))\necho yes-$((2))\n", "Control", "Shift", "V");
  await tab.click("Paste");
  await tab.shows(/yes-1[^]*yes-2\n.*[#$]$/);
  const [text, file] = [randomBytes(100_000).toString("hex"), `/tmp/${unique("paste")}`];
  await tab.enter(`stty raw -echo; echo re''ady; head -c ${text.length} >${file}; stty sane; sha256sum ${file}`);
  await tab.shows(/ready$/);
  await tab.paste(text, "Control", "Shift", "V");
  await tab.shows(new RegExp(createHash("sha256").update(text).digest("hex")));
});

test("a shell outlives a reload and a cut", async ({ tab, gateway, cluster, token, defer }) => {
  const wire = await Wire.to(gateway.port, defer);
  await tab.signIn(wire.url + link(cluster, "test-pod"), token);
  await tab.prompt();
  const pid = await tab.run("echo $$");
  await tab.page.reload();
  await tab.shows(new RegExp(`^${pid}$`, "m"));
  await tab.reads(".pane .state", /^Connected$/);
  expect(await tab.run("echo $$")).toBe(pid);

  const file = `/tmp/${unique("away")}`;
  await tab.enter(`echo wai''ting; until [ -e ${file} ]; do sleep 0.1; done; echo mis''sed; rm ${file}`);
  await tab.shows(/^waiting$/m);
  wire.down();
  await tab.reads(".pane .state", /^Reconnecting/);
  await cluster.exec(`touch ${file}; while [ -e ${file} ]; do sleep 0.1; done`);
  wire.restore();
  await tab.shows(/\nwaiting\nmissed\n.*[#$]$/);
  await tab.reads(".pane .state", /^Connected$/);
  expect(await tab.run("echo $$")).toBe(pid);
});

test("Ctrl-C ends a flood @sandbox", async ({ tab, gateway, cluster, token }) => {
  await tab.signIn(gateway.url + link(cluster, "test-pod"), token);
  await tab.prompt();
  const mark = `/tmp/${unique("flooded")}`;
  await tab.enter(`sh -c 'yes "$(seq -s " " 30)" | (head -c 2000000; touch ${mark}; cat)'`);
  await expect.poll(() => cluster.exec(`ls ${mark} 2>/dev/null; true`), { timeout: 120_000 }).toContain(mark);
  await tab.shows(/^1 2 3 .* 30$/m);
  await tab.press("Control", "c");
  await tab.prompt();
  expect(await tab.run("echo alive")).toBe("alive");
});

test("a refusal is explained, and its fix lets the user in", async ({ tab, gateway, cluster }) => {
  const { name, token } = await cluster.user([]);
  await tab.signIn(gateway.url + link(cluster, "test-pod"), token);
  await tab.reads(".diagnosis[data-code=rbac-denied]", new RegExp(name));
  await tab.click("Copy");
  await expect.poll(() => tab.clipboard()).toContain("RoleBinding");
  await cluster.kubectl(["apply", "-f", "-"], await tab.clipboard());
  await tab.click("Try again");
  await tab.prompt();
});

test("a log is shown and saved, and a file goes up and comes down", async ({ tab, gateway, cluster }) => {
  const [pod, { token }] = await Promise.all([scripted(cluster, "seq 3"), cluster.userWith("logs", "files")]);
  await tab.signIn(gateway.url + link(cluster, pod, "!logs/"), token);
  await tab.reads("[role=log]", /1\s+2\s+3/);
  await tab.click("Download the log");
  await expect.poll(() => `${tab.saved(`${pod}.log`)}`).toMatch(LOG);

  // With a shell open the page asks before it is left, which a download must not set off.
  await tab.page.goto(gateway.url + link(cluster, pod));
  await tab.prompt();
  await tab.find("button", "Share");
  await tab.click("Files");
  await tab.click("tmp");
  await tab.reads(".files", /This folder is empty/);
  const [local, data] = [path.join(scratch(), "größe 日本.bin"), randomBytes(1_500_000)];
  fs.writeFileSync(local, data);
  const [chooser] = await Promise.all([tab.page.waitForFileChooser(), tab.click("Upload…")]);
  await chooser.accept([local]);
  await tab.reads(".files [aria-label=Transfers]", /Checked/);
  expect(await cluster.exec("md5sum /tmp/gr*", pod)).toContain(createHash("md5").update(data).digest("hex"));
  await tab.click("Download größe 日本.bin");
  await expect.poll(() => tab.saved("größe 日本.bin").equals(data)).toBe(true);
  expect(tab.asked).toEqual([]);
});

test("elements on another site keep a shell through a reload, and save a log", async ({
  tab,
  serve,
  cluster,
  defer,
}) => {
  const [pod, { token }] = await Promise.all([scripted(cluster, "seq 3"), cluster.userWith("shell", "logs")]);
  const site = await Site.start(defer);
  const gateway = await serve(["--allow-origin", site.origin]);
  site.policy = policy(gateway.url, true);
  const elements = `${terminal()}<porthole-logs namespace="${NAMESPACE}" pod="${pod}"></porthole-logs>`;
  site.files.set(
    "/index.html",
    `<!doctype html><script type="module" src="${gateway.url}porthole.js"></script>${elements}`,
  );
  for (const [load, command] of [
    [() => tab.page.goto(site.origin), "kept=yes; echo $kept"],
    [() => tab.page.reload(), "echo $kept"],
  ] as const) {
    await load();
    await tab.page.evaluate((token) => {
      for (const element of document.body.children) Object.assign(element, { tokenProvider: () => token });
    }, token);
    await tab.prompt();
    await tab.reads(".pane .state", /^Connected$/);
    await (await tab.find(".widget")).click();
    expect(await tab.run(command)).toBe("yes");
  }
  await tab.click("Download the log");
  await expect.poll(() => `${tab.saved(`${pod}.log`)}`).toMatch(LOG);
  await (await tab.find(".widget")).click();
  // xterm.js draws such a colour with an inline style.
  await tab.run("printf '\\033[48;2;255;250;205mmarked\\033[m\\n'");
  const colour = async (): Promise<string> =>
    (await tab.find(".xterm-rows span", "marked")).evaluate((it) => getComputedStyle(it).backgroundColor);
  await expect.poll(colour).toBe("rgb(255, 250, 205)");
});

test("a recorded shell replays", async ({ tab, serve, cluster, token }) => {
  const audit = new AuditLog();
  const gateway = await serve(audit.flags("on"));
  await tab.signIn(gateway.url + link(cluster, "test-pod"), token);
  await tab.prompt();
  await tab.enter("echo played-$((6 * 7)); exit");
  await audit.line({ action: "exec", event: "end", exitCode: 0 });
  await tab.click("Recordings");
  await tab.click("Replay");
  await tab.reads(".ap-term", /played-42/);
});
