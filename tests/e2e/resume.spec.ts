// Shells that outlive their socket.

import { BUSYBOX, SHELL_RULES, unique } from "../support/cluster.ts";
import type { Console } from "../support/console.ts";
import { test as base, expect } from "../support/fixtures.ts";
import { inspect } from "../support/look.ts";
import { Wire } from "../support/network.ts";
import { now, resigned } from "../support/tokens.ts";

const test = base.extend<{ wire: Wire; wired: Console }>({
  wire: async ({ gateway, defer }, use) => use(await Wire.to(gateway.port, defer)),
  wired: ({ ui, wire }, use) => use(ui.at(wire.url)),
});

/** Prints numbers in large writes. A terminal that turns LF into CR LF writes a line at a time, which takes a slow node minutes. */
const flood = (count: number): string => `stty -opost; seq ${count} | sed 's/$/\\r/' | cat; stty opost`;

test("after 100 cuts, stalls and black holes it is the same shell, with nothing lost or doubled", async ({
  wired: ui,
  page,
  wire,
  token,
}) => {
  test.slow();
  const file = `/tmp/${unique("typed")}`;
  await ui.shell(token);
  const pid = await ui.run("echo $$");
  const counter = `(i=0; until [ -e ${file}.end ]; do echo n$((i += 1)); sleep 0.1; done; echo last$i)`;
  await ui.enter(`stty -echo; ${counter} & cat > ${file}; touch ${file}.end; wait; stty echo`);
  await ui.shows(/^n1$/m);

  const typed: string[] = [];
  const type = (): Promise<void> => ui.enter(`key${typed.push(`key${typed.length + 1}`)}`);
  for (let round = 1; round <= 110; round++) {
    const upgrades = wire.upgrades;
    await type();
    if (round % 22 === 0) {
      const release = wire.stall();
      await type();
      release();
      continue;
    }
    if (round % 21 === 0) {
      wire.blackHole();
      wire.restore();
    } else {
      wire.cut();
    }
    await type();
    await expect.poll(() => wire.upgrades, { intervals: [10] }).toBeGreaterThan(upgrades);
    await expect.poll(() => ui.status.textContent(), { intervals: [10] }).toBe("Connected");
    // On a slow machine an outage can last long enough for the page to ask.
    if (await ui.button("Send").isVisible())
      await ui
        .button("Send")
        .click({ timeout: 2000 })
        .catch(() => undefined);
  }
  await page.keyboard.press("Control+D");
  await expect(async () => {
    if (await ui.button("Send").isVisible()) await ui.button("Send").click();
    expect(await ui.text()).toMatch(/last\d+\n[^]*[#$]$/);
  }).toPass();

  const text = await ui.text();
  const count = Number(/^last(\d+)$/m.exec(text)?.[1]);
  expect(text.match(/^n\d+$/gm)).toEqual(Array.from({ length: count }, (_, index) => `n${index + 1}`));
  expect((await ui.run(`cat ${file}`)).split("\n")).toEqual(typed);
  expect(await ui.run("echo $$")).toBe(pid);
  expect(wire.upgrades).toBeGreaterThan(105);
});

test("a reload asks first, and leaves vi intact, with its modes and the screen beneath @main", async ({
  ui,
  page,
  token,
}) => {
  const file = `/tmp/${unique("vi")}`;
  await ui.shell(token);
  await ui.enter(`echo be''neath; printf '\\033[?1h\\033[?1000h\\033[?2004h'; vi ${file}`);
  await ui.shows(/^~$/m);
  await page.keyboard.type("ibefore");
  await ui.shows(/^before\n/);
  const state = (): Promise<unknown> =>
    ui.terminal(({ modes, buffer: { active } }) => [modes, active.type, active.cursorX, active.cursorY]);
  const [text, before] = [await ui.text(), await state()];

  const asked = page.waitForEvent("dialog");
  await ui.reload();
  expect((await asked).type()).toBe("beforeunload");
  await expect.poll(() => ui.text()).toBe(text);
  expect(await state()).toEqual(before);
  await page.keyboard.type(" after");
  await page.keyboard.press("Escape");
  await ui.shows(/\n- /);
  await page.keyboard.type(":wq\n");
  await ui.shows(/^beneath\n[^]*[#$]$/m);
  expect(await ui.run(`cat ${file}`)).toBe("before after");
});

test("keys typed in a long outage wait for consent @main", async ({ wired: ui, page, wire, token }) => {
  await page.clock.install();
  await ui.shell(token);
  for (const [answer, fail] of [
    ["Discard", () => wire.down()],
    ["Send", () => wire.blackHole()],
  ] as const) {
    fail();
    await ui.enter(`echo ${answer}-$((1 + 1))`);
    await expect(ui.status).toHaveText("Reconnecting…");
    await page.clock.fastForward(5000);
    wire.restore();
    await expect(ui.pane.locator(".prompt")).toContainText("has not been sent");
    expect(await ui.text()).not.toContain(answer);
    if (answer === "Send") await inspect(page, "keys that wait for consent");
    await ui.button(answer).click();
    await expect(ui.status).toHaveText("Connected");
    await expect(ui.pane.locator(".prompt")).toBeHidden();
  }
  await ui.shows(/^Send-2\n.*[#$]$/m);
  expect(await ui.text()).not.toContain("Discard");
});

test("a process that floods while the page is away is not stalled, and the gap is stated", async ({
  ui,
  serve,
  token,
  cluster,
  defer,
}) => {
  const wire = await Wire.to((await serve(["--session-buffer=64KiB"])).port, defer);
  const file = `/tmp/${unique("flood")}`;
  await ui.at(wire.url).shell(token);
  await ui.enter(
    `echo wait''ing; until [ -e ${file} ]; do sleep 0.1; done; ${flood(40000)}; printf '\\033[6n'; touch ${file}.done; read -r reply; echo "[$reply]"`,
  );
  await ui.shows(/waiting$/);
  wire.down();
  await cluster.exec(`touch ${file}; until [ -e ${file}.done ]; do sleep 0.1; done`);
  wire.restore();
  await expect(ui.pane.locator(".badge")).toContainText("skipped");
  await ui.shows(/40000$/);
  const lines = (await ui.text()).split("\n");
  expect(lines.length).toBeGreaterThan(5000);
  expect(lines).toEqual(lines.map((_, index) => `${40_001 - lines.length + index}`));
  await ui.enter("typed");
  await ui.shows(/^\[typed\]$/m);
});

test("a query in replayed output is not answered, and a live one is", async ({ wired: ui, wire, token, cluster }) => {
  const file = `/tmp/${unique("query")}`;
  await ui.shell(token);
  const ask = `printf '\\033[5nasked\\n'; touch ${file}.done; read -r reply; echo "$reply" | od -An -c`;
  await ui.enter(`echo wait''ing; until [ -e ${file} ]; do sleep 0.1; done; ${ask}; ${ask}`);
  await ui.shows(/waiting$/);
  wire.down();
  await cluster.exec(`touch ${file}; until [ -e ${file}.done ]; do sleep 0.1; done`);
  wire.restore();
  await ui.shows(/\nasked$/);
  await ui.enter("x");
  await ui.shows(/^ +x +\\n\n[^]*\^\[\[0n/m);
});

test("a frozen tab neither stalls its process nor loses it", async ({ ui, page, token, cluster }) => {
  const file = `/tmp/${unique("frozen")}`;
  await ui.shell(token);
  const pid = await ui.run("echo $$");
  await ui.enter(`echo wait''ing; until [ -e ${file} ]; do sleep 0.1; done; ${flood(100000)}; touch ${file}.done`);
  await ui.shows(/waiting$/);
  // Harsher than a background tab: no timer and no handler runs.
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("Debugger.enable");
  await Promise.all([
    new Promise((paused) => devtools.once("Debugger.paused", paused)),
    devtools.send("Debugger.pause"),
  ]);
  await cluster.exec(`touch ${file}; until [ -e ${file}.done ]; do sleep 0.1; done`);
  await devtools.send("Debugger.disable");
  await ui.shows(/100000\n.*[#$]$/);
  expect(await ui.run("echo $$")).toBe(pid);
});

test("an expiring token warns, then locks, and a new one of the same identity carries on @sandbox", async ({
  ui,
  page,
  serve,
  cluster,
}) => {
  const [user, other] = await Promise.all([cluster.user(SHELL_RULES), cluster.user(SHELL_RULES)]);
  const gateway = await serve(["--session-recheck=500ms"]);
  // The token's few seconds start only once the page has loaded.
  await page.goto(gateway.url + ui.link("test-pod"));
  await expect(page.getByLabel("Token", { exact: true })).toBeVisible();
  await ui.submitToken(resigned(cluster, user.token, { exp: now() + 15 }));
  await ui.prompt();
  const pid = await ui.run("echo $$");
  await expect(page.locator("header").getByRole("alert")).toContainText(/expires in|locked/);
  await expect(ui.status).toHaveText("Locked", { timeout: 100_000 });
  await expect(page.locator("header").getByRole("alert")).toContainText("keep running");
  await ui.button("Paste a new token").click();
  await ui.submitToken(other.token);
  await expect(page.getByRole("dialog")).toContainText("Sign out first");
  await ui.submitToken(await cluster.token(user.name));
  await expect(ui.status).toHaveText("Connected");
  await expect(page.getByRole("alert")).toHaveCount(0);
  expect(await ui.run("echo $$")).toBe(pid);
});

test("a lock that runs out says what became of the shell @sandbox", async ({ ui, page, serve, cluster }) => {
  const { name, token } = await cluster.user(SHELL_RULES);
  await ui.at((await serve(["--session-recheck=500ms", "--session-lock-grace=1s"])).url).shell(token);
  await cluster.kubectl(["delete", "serviceaccount", name]);
  await expect(ui.pane.locator(".prompt")).toContainText("If this shell was idle, it has been hung up", {
    timeout: 60_000,
  });
  await expect(page.locator("header").getByRole("alert")).not.toContainText("keep running");
});

test("withdrawn rights end the shell, with the reason", async ({ ui, page, serve, cluster }) => {
  const { name, token } = await cluster.user(SHELL_RULES);
  await ui.at((await serve(["--session-recheck=500ms"])).url).shell(token);
  await cluster.kubectl(["delete", "rolebinding", name]);
  await expect(ui.status).toHaveText("Disconnected");
  await expect(ui.pane.locator(".prompt")).toContainText("exec");
  await expect(page.getByLabel("Notices")).toContainText("may still be running");
});

test("a shell that is closed and never finishes starting may remain", async ({ ui, page, token, cluster }) => {
  // Its first `sh` only leaves a sign that it was called.
  const script = String.raw`mkdir /tmp/slow; printf '#!/bin/sh\n: >/tmp/called; sleep 600' >/tmp/slow/sh; chmod +x /tmp/slow/sh`;
  const env = [{ name: "PATH", value: "/tmp/slow:/bin" }];
  const pod = await cluster.pod(
    [],
    {},
    { containers: [{ name: "app", image: BUSYBOX, command: ["sleep", "600"], env }] },
  );
  const inside = (script: string): Promise<string> => cluster.kubectl(["exec", pod, "--", "/bin/sh", "-c", script]);
  await inside(script);
  await ui.signIn(token, ui.link(pod));
  await expect.poll(() => inside("ls /tmp")).toContain("called");
  await ui.button("Close the terminal").click();
  await expect(page.getByLabel("Notices")).toContainText(
    "may still be running: it was still starting 10s after it was closed",
  );
});

test("a shell that the gateway has given up says so after a reload", async ({ ui, page, serve, token, cluster }) => {
  const own = ui.at((await serve(["--session-grace=500ms"])).url);
  await own.shell(token);
  const [pid, address] = [await ui.run("echo $$"), page.url()];
  page.once("dialog", (dialog) => dialog.accept());
  await page.goto(`${own.url}healthz`);
  await expect.poll(() => cluster.hasProcess(pid)).toBe(false);
  await page.goto(address);
  await expect(ui.pane.locator(".prompt")).toContainText("The gateway ended this shell");
  await ui.shows(new RegExp(`^${pid}$`, "m"));
  await ui.button("New shell").click();
  await ui.shows(/new process[^]*[#$]$/);
});
