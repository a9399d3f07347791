// Two people at one shell.

import { Library, test } from "../support/audit.ts";
import type { Console } from "../support/console.ts";
import { expect } from "../support/fixtures.ts";
import { inspect } from "../support/look.ts";
import { Wire } from "../support/network.ts";
import { Replicas } from "../support/replicas.ts";

const KEY = "Control+Shift+G";

const line = (ui: Console) => ui.pane.locator(".prompt");

async function lend(owner: Console, guest: Console): Promise<void> {
  await expect(guest.button("Ask for the keyboard")).toBeVisible();
  await guest.page.keyboard.press(KEY);
  await expect(line(owner)).toContainText("asks for it");
  await owner.page.keyboard.press(KEY);
  await expect(line(guest)).toContainText("You have the keyboard");
}

for (const durable of [false, true]) {
  test(`two people on two replicas swap the keyboard of ${durable ? "a durable" : "an ordinary"} shell`, async ({
    ui,
    colleague,
    serve,
    audit,
    cluster,
    token,
    defer,
  }) => {
    const [{ all }, guest, pod] = await Promise.all([
      Replicas.start((flags) => serve([...flags, ...audit.flags("on"), "--recording-input"]), defer),
      cluster.userWith("shell"),
      cluster.pod(),
    ]);
    const wire = await Wire.to(all[1].port, defer);
    [ui, colleague] = [ui.at(all[0].url), colleague.at(wire.url)];
    await ui.prefer({ durable });
    await ui.shell(token, pod);
    await colleague.signIn(guest.token, await ui.share());
    await expect(line(colleague)).toContainText("test-sa has the keyboard");
    await ui.enter("cat >/tmp/keys");

    const turns = ["cat >/tmp/keys\r"];
    for (let round = 0; round < 3; round++) {
      const [owners, guests] = [`owner ${round} before`, `guest ${round} ünï`];
      await colleague.page.keyboard.type("early");
      await colleague.page.keyboard.press(KEY);
      await expect(line(ui)).toContainText(`${guest.name} asks for it`);
      await ui.page.keyboard.type(owners);
      await ui.page.keyboard.press(KEY);
      await expect(line(ui)).toContainText(`${guest.name} has the keyboard`);
      await ui.page.keyboard.type("late");
      await expect(line(ui)).toContainText("were not sent");
      await expect(line(colleague)).toContainText("You have the keyboard");
      await colleague.page.keyboard.type(guests.slice(0, 4));
      if (round === 1) wire.cut();
      await colleague.page.keyboard.type(guests.slice(4));
      if (round === 0) await colleague.page.keyboard.press(KEY);
      await ui.shows(new RegExp(`${guests}$`));
      if (round === 0) await expect(line(ui)).toBeHidden();
      else await ui.page.keyboard.press(KEY);
      await ui.enter("!");
      await expect(line(colleague)).toContainText("test-sa has the keyboard");
      turns.push(`${turns.pop()}${owners}`, guests, "!\r");
    }
    await ui.page.keyboard.press("Control+D");
    await ui.prompt();
    expect(await cluster.exec("cat /tmp/keys", pod)).toBe(turns.join("").replace(/.*\r/, "").replaceAll("\r", "\n"));

    await ui.enter("exit");
    const { recording, session } = await audit.line({ action: "exec", event: "end" });
    const [typed, names] = [[""], [] as string[]];
    for (const [, code, data] of (await new Library(all[0], cluster, token).cast(recording)).events) {
      if (code === "m" && data.endsWith("keyboard")) {
        typed.push("");
        names.push(data.replace(/.*:| has the keyboard/g, ""));
      } else if (code === "i") {
        // The terminal's own answers are input too.
        // eslint-disable-next-line no-control-regex
        typed.push(typed.pop() + data.replace(/\x1b\[[\d;]+R/g, ""));
      }
    }
    expect(typed).toEqual([...turns.slice(0, -1), "!\r\x04exit\r"]);
    expect(names).toEqual(Array(3).fill([guest.name, "test-sa"]).flat());
    const turn = { session, user: expect.stringContaining(guest.name), owner: expect.stringContaining("test-sa") };
    expect(audit.lines({ action: "keyboard", event: "end" })).toMatchObject(
      Array(3).fill({ ...turn, recording, bytes: 13 }),
    );
  });
}

test("a guest in a small window sees the live line, and their terminal answers while they type", async ({
  ui,
  colleague,
  cluster,
  token,
}) => {
  const guest = await cluster.userWith("shell");
  await ui.shell(token);
  await ui.run("seq 100");
  await colleague.page.setViewportSize({ width: 500, height: 400 });
  await colleague.signIn(guest.token, await ui.share());
  const cursor = colleague.pane.locator(".xterm-cursor");
  await expect(cursor).toBeInViewport({ ratio: 0.9 });
  await lend(ui, colleague);
  await colleague.page.keyboard.insertText(`: ${"wide ".repeat(18)}`);
  await colleague.shows(/(wide ){17}wide$/);
  await expect(cursor).toBeInViewport({ ratio: 0.9 });
  // With its prompt on the first row, busybox takes the cursor's report for a key, and drops the next ten.
  await colleague.enter("; clear; echo clean");
  await colleague.shows(/^clean\n.*[#$]$/m);
  await expect(cursor).toBeInViewport({ ratio: 0.9 });
  const answers = "{ dd bs=1 count=4 2>/dev/null; stty min 0 time 10; cat; } | tr -cd n | wc -c";
  expect(await colleague.run(`stty -echo -icanon min 1; printf '\\033[5n'; ${answers}; stty sane`)).toBe("1");
  await inspect(colleague.page, "a guest with the keyboard");

  await ui.reload();
  await expect(line(ui)).toContainText(`${guest.name} has the keyboard`);
  await inspect(ui.page, "a keyboard that is lent");
  await ui.button("Take it back").click();
  expect(await ui.run("echo mine")).toBe("mine");
});

test("the owner can type as soon as a guest has lost their rights", async ({
  ui,
  colleague,
  serve,
  cluster,
  token,
}) => {
  const [gateway, guest] = await Promise.all([serve(["--session-recheck=1s"]), cluster.userWith("shell")]);
  [ui, colleague] = [ui.at(gateway.url), colleague.at(gateway.url)];
  await ui.shell(token);
  await colleague.signIn(guest.token, await ui.share());
  await lend(ui, colleague);
  await cluster.kubectl(["delete", "rolebinding", `${guest.name}-porthole-shell`]);
  // The keyboard's return is told before the guest's leaving is.
  await expect(ui.pane.locator(".company")).toHaveText("Shared");
  expect(await line(ui).count()).toBe(0);
  expect(await ui.run("echo mine")).toBe("mine");
});

test("a guest's keys from an outage end with their turn, and so does their reload", async ({
  ui,
  colleague,
  gateway,
  cluster,
  token,
  defer,
}) => {
  const [wire, guest] = await Promise.all([Wire.to(gateway.port, defer), cluster.userWith("shell")]);
  colleague = colleague.at(wire.url);
  await colleague.page.clock.install();
  await ui.shell(token);
  await colleague.signIn(guest.token, await ui.share());
  await lend(ui, colleague);
  wire.down();
  await expect(colleague.status).toHaveText("Reconnecting…");
  await colleague.enter("echo stale");
  await ui.page.keyboard.press(KEY);
  expect(await ui.run("echo mine")).toBe("mine");
  await colleague.page.clock.fastForward(5000);
  wire.restore();
  await expect(line(colleague)).toContainText(/test-sa has the keyboard.*were not sent/);
  await lend(ui, colleague);
  expect(await colleague.run("echo fresh")).toBe("fresh");
  expect(await colleague.text()).not.toContain("stale");

  await colleague.reload();
  await expect(line(colleague)).toContainText("has the keyboard");
  expect(await line(colleague).innerText()).toContain("test-sa has the keyboard");
});
