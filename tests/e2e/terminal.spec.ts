// The terminal, on both socket protocols.

import { createHash } from "node:crypto";
import { unique } from "../support/cluster.ts";
import type { Console } from "../support/console.ts";
import { TRANSPORTS } from "../support/direct.ts";
import { expect, test } from "../support/fixtures.ts";

const size = (ui: Console): Promise<string> => ui.terminal(({ rows, cols }) => `${rows} ${cols}`);

async function openCommand(ui: Console, token: string, command: string, pod = "test-pod"): Promise<void> {
  await ui.signIn(token);
  await ui.page.getByLabel("Command", { exact: true }).fill(command);
  await ui.pick(pod);
}

for (const { name, test } of TRANSPORTS) {
  test.describe(name, () => {
    test("the size is true from the first command, and after a resize, a split and a zoom @main", async ({
      ui,
      page,
      token,
    }) => {
      await openCommand(ui, token, "stty size; sh");
      await ui.prompt();
      const seen = [await size(ui)];
      await ui.shows(new RegExp(`^${seen[0]}\\n`));
      const changes = [
        () => page.setViewportSize({ width: 900, height: 600 }),
        async () => {
          await page.keyboard.press("Control+Shift+E");
          await page.keyboard.press("Control+Shift+[");
        },
        async () => {
          await ui.button("Settings").click();
          await page.getByLabel("Font size").selectOption("18");
          await page.keyboard.press("Escape");
          await ui.pane.locator(".xterm").click();
        },
      ];
      for (const change of changes) {
        await change();
        await expect.poll(() => size(ui)).not.toBe(seen.at(-1));
        // The layout may take several steps to settle.
        await expect(async () => expect(await ui.run("stty size")).toBe(await size(ui))).toPass({ intervals: [50] });
        seen.push(await size(ui));
      }
    });

    test("bash is preferred, and sh will do", async ({ ui, page, token }) => {
      await ui.shell(token, "bash-pod");
      expect(await ui.run("echo ${BASH_VERSION:+bash} $TERM")).toBe("bash xterm-256color");
      await page.goto(ui.url + ui.link("test-pod"));
      await expect(ui.pane).toContainText("test-pod");
      await ui.prompt();
      expect(await ui.run("echo ${BASH_VERSION:+bash} $TERM")).toBe("xterm-256color");
    });

    test("each exit code is shown, and no other shell starts until asked @main", async ({ ui, token }) => {
      await ui.shell(token);
      for (const code of [3, 127, 0]) {
        await ui.enter(`exit ${code}`);
        await expect(ui.status).toHaveText(`Exited with code ${code}`);
        await ui.shows(new RegExp(`exit ${code}$`));
        await ui.button("New shell").click();
        await ui.prompt();
      }
      await ui.shows(/exit 3[^]*exit 127[^]*exit 0/);
    });

    test("a custom command runs as typed, even where there is no shell", async ({ ui, page, token }) => {
      await openCommand(ui, token, `echo 'a&b' "é #$((1 + 1))"; exit 5`);
      await expect(ui.status).toHaveText("Exited with code 5");
      await ui.shows(/^a&b é #2$/);
      await page.keyboard.press("Control+Shift+L");
      await page.getByLabel("Command", { exact: true }).fill("/sleep never");
      await ui.pick("no-shell-pod");
      await expect(ui.status).toHaveText("Exited with code 1");
      await ui.shows(/invalid number 'never'/);
    });

    test("characters and escape sequences that arrive in pieces are drawn whole", async ({ ui, token }) => {
      await ui.shell(token);
      const pieces = ["\\342", "\\200", "\\224\\033[3", "1m\\360\\237", "\\220\\231\\033[0m\\n"];
      expect(await ui.run("true" + pieces.map((piece) => `; printf '${piece}'; sleep 0.1`).join(""))).toBe("—🐙");
      const colour = await ui.terminal(({ buffer: { active } }) =>
        active
          .getLine(active.baseY + active.cursorY - 2)
          ?.getCell(1)
          ?.getFgColor(),
      );
      expect(colour).toBe(1);
    });

    test("a 1 MiB paste arrives whole @main", async ({ ui, token }) => {
      const text = Array.from({ length: 16_384 }, (_, index) =>
        createHash("sha256").update(`${index}`).digest("hex"),
      ).join("");
      const file = `/tmp/${unique("paste")}`;
      await ui.shell(token);
      await ui.enter(`stty raw -echo; echo 're''ady'; head -c ${text.length} > ${file}; stty sane; sha256sum ${file}`);
      await ui.shows(/ready$/);
      await ui.paste(text);
      await ui.shows(new RegExp(createHash("sha256").update(text).digest("hex")));
    });

    // An emulated node cannot outrun a browser.
    test("Ctrl-C ends a flood, and what was skipped is stated @main @sandbox", async ({ ui, page, token, cluster }) => {
      await ui.shell(token);
      // The terminal stops at the flood's first bytes, so that even a busy machine outruns it.
      await ui.terminal(
        ({ parser }) => void parser.registerOscHandler(9999, () => new Promise((go) => Object.assign(window, { go }))),
      );
      const mark = `/tmp/${unique("flooded")}`;
      await ui.enter(`sh -c 'printf "\\033]9999;\\007"; yes "$(seq 999)" | (head -c 4000000; touch ${mark}; cat)'`);
      await expect.poll(() => cluster.exec(`ls ${mark} 2>/dev/null; true`), { timeout: 120_000 }).toContain(mark);
      await page.evaluate("go(true)");
      await expect(ui.pane.locator(".badge")).toContainText("skipped");
      // A frame can be drawn after any write, so none may leave the screen blank.
      await ui.terminal((terminal) => {
        const blank = (): boolean => terminal.buffer.active.baseY + terminal.buffer.active.cursorY === 0;
        terminal.onWriteParsed(() => blank() && Object.assign(window, { wasBlank: true }));
      });
      await page.keyboard.press("Control+C");
      await ui.prompt();
      expect(await ui.run("echo alive")).toBe("alive");
      expect(await page.evaluate("window.wasBlank")).toBeUndefined();
    });

    test("a flood's last lines can be scrolled back to @sandbox", async ({ ui, token }) => {
      await ui.shell(token);
      await ui.enter("seq 900000 | cat; echo done");
      await ui.shows(/\n899500\n[^]*\n900000\ndone\n.*[#$]$/);
    });

    test("closing the tab leaves no shell and no child", async ({ ui, page, token, cluster }) => {
      await ui.shell(token);
      const pids = await ui.run("sleep 998 & echo $$ $!");
      await ui.enter("sh -c 'echo child $$; exec sleep 999'");
      await ui.shows(/child \d+$/);
      const all = `${pids} ${/\d+$/.exec(await ui.text())?.[0]}`;
      const alive = (): Promise<string> =>
        cluster.exec(`for p in ${all}; do grep -qs 'State:.[^ZX]' /proc/$p/status && printf x; done; true`);
      expect(await alive()).toBe("xxx");
      await ui.button("Close test-pod").click();
      await ui.endWork();
      await expect.poll(alive).toBe("");
      await expect(page.getByLabel("Pod", { exact: true })).toBeVisible();
      await expect(page.getByRole("alert")).toHaveCount(0);
    });

    test("a node that dies is a lost connection, never exit 0, and no command is run again @sandbox", async ({
      ui,
      token,
      cluster,
    }) => {
      const file = `/tmp/${unique("runs")}`;
      await openCommand(ui, token, `echo run >> ${file}; echo started; sleep 999`);
      await ui.shows(/started/);
      await cluster.fault("drop");
      await expect(ui.pane.locator(".prompt")).toContainText(/connection.*lost/i);
      await ui.button("New shell").click();
      await ui.prompt();
      expect(await ui.run(`cat ${file}`)).toBe("run");
      await ui.shows(/^started/);
    });
  });
}

test("vi, less and top get arrows, Escape and the alternate screen", async ({ ui, page, token }) => {
  const [file, screen] = [`/tmp/${unique("vi")}`, () => ui.terminal(({ buffer }) => buffer.active.type)];
  await ui.shell(token);
  await ui.enter(`printf 'one\\ntwo\\n' > ${file}; vi ${file}`);
  await ui.shows(/^one\ntwo\n~/);
  expect(await screen()).toBe("alternate");
  for (const key of ["ArrowDown", "A", "!"]) await page.keyboard.press(key);
  await ui.shows(/two![^]*\nI /);
  await page.keyboard.press("Escape");
  await ui.shows(/\n- /);
  await page.keyboard.type(":wq\n");
  await expect.poll(screen).toBe("normal");
  await ui.prompt();
  expect(await ui.run(`cat ${file}`)).toBe("one\ntwo!");

  await ui.enter("seq 1000 2000 | less");
  await ui.shows(/1010/);
  await page.keyboard.press("End");
  await ui.shows(/2000\n/);
  await page.keyboard.press("q");
  await ui.prompt();
  await ui.enter("top");
  await ui.shows(/Load average/);
  await page.keyboard.press("q");
  await ui.prompt();
});

test("copying and pasting work as in a desktop terminal", async ({ ui, page, token }) => {
  await ui.shell(token);
  await ui.enter("clear; echo first second third; sleep 999");
  await ui.shows(/^first second third$/m);
  const selections = [
    ["Control+C", "first", () => ui.terminal((terminal) => terminal.select(0, terminal.buffer.active.baseY, 5))],
    ["Control+Shift+C", "second", () => ui.terminal((terminal) => terminal.select(6, terminal.buffer.active.baseY, 6))],
    ["Meta+C", "third", () => ui.terminal((terminal) => terminal.select(13, terminal.buffer.active.baseY, 5))],
  ] as const;
  for (const [keys, word, select] of selections) {
    await select();
    await page.keyboard.press(keys);
    await expect.poll(() => ui.clipboard()).toBe(word);
  }
  expect(await ui.text()).not.toContain("^C");
  await page.keyboard.press("Control+C");
  await ui.prompt();

  await ui.paste("echo pasted-$((1 + 1)) typo");
  await ui.shows(/typo$/);
  await page.keyboard.press("Control+Shift+Backspace");
  await page.keyboard.press("Enter");
  await ui.shows(/^pasted-2$/m);
});

test("AltGr, dead keys and input methods type their characters", async ({ ui, page, token }) => {
  await ui.shell(token);
  await ui.enter("echo 're''ady'; cat");
  await ui.shows(/ready$/);
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("Input.dispatchKeyEvent", { type: "keyDown", key: "AltGraph", code: "AltRight" });
  await devtools.send("Input.dispatchKeyEvent", {
    type: "keyDown",
    key: "@",
    code: "KeyQ",
    text: "@",
    windowsVirtualKeyCode: 81,
  });
  await devtools.send("Input.dispatchKeyEvent", { type: "keyUp", key: "@", code: "KeyQ", windowsVirtualKeyCode: 81 });
  for (const [composing, final] of [
    ["´", "é"],
    ["にほん", "日本"],
  ] as const) {
    await devtools.send("Input.imeSetComposition", { text: composing, selectionStart: 1, selectionEnd: 1 });
    await devtools.send("Input.insertText", { text: final });
    await ui.shows(new RegExp(`${final}$`));
  }
  await page.keyboard.press("Enter");
  await ui.shows(/\n@é日本\n@é日本$/);
});

test("a paste that would run at once is asked about first", async ({ ui, page, token }) => {
  await ui.shell(token);
  await ui.paste("echo no-$((0))\necho never\n");
  await expect(page.getByRole("dialog", { name: "Paste 2 lines?" })).toContainText("echo never");
  await page.keyboard.press("Escape");
  await expect(page.getByRole("dialog")).toBeHidden();
  await ui.paste("echo yes-$((1))\necho yes-$((2))\n");
  await ui.button("Paste").click();
  await ui.shows(/yes-1[^]*yes-2/);
  await ui.run("true");
  expect(await ui.text()).not.toContain("never");
});

test("output cannot reach the clipboard, wedge the terminal, or link to anything but the web", async ({
  ui,
  page,
  token,
}) => {
  await ui.shell(token);
  await ui.paste("true");
  await ui.shows(/true$/);
  await page.keyboard.press("Enter");
  const asked = "printf '\\033]52;c;?\\007\\033]52;c;ZXZpbA==\\007'; cat | grep -c ']52;'";
  expect(await ui.run(`stty -echo -icanon min 0 time 10; ${asked}; stty sane`)).toBe("0");
  expect(await ui.clipboard()).toBe("true");

  const link = (address: string): string => `\\033]8;;${address}\\007click-me\\033]8;;\\007\\n`;
  await ui.enter(`printf '\\033[999;999H\\033[1J\\033[H${link("javascript:alert(1)")}${link(`${ui.url}x`)}'`);
  await ui.shows(/^click-me\nclick-me\n/m);
  const opened: string[] = [];
  await page.exposeFunction(
    "open",
    (address: string, _: string, features: string) => void opened.push(`${address} ${features}`),
  );
  const words = ui.pane.locator(".xterm-rows").getByText("click-me");
  await expect(async () => {
    for (const index of [0, 1]) await words.nth(index).click({ force: true, delay: 50 });
    expect(new Set(opened)).toEqual(new Set([`${ui.url}x noopener,noreferrer`]));
  }).toPass();
});

// Fifty shells at once take a slow node minutes, and only the page is on trial.
test("every visible terminal draws with WebGL, after 30 were closed and with 20 open @sandbox", async ({
  ui,
  page,
  token,
}) => {
  test.slow();
  const lost: string[] = [];
  page.on("console", (message) => message.text().includes("Too many active WebGL") && lost.push(message.text()));
  await page.setViewportSize({ width: 660, height: 400 });
  await ui.prefer({ renderer: "webgl" });
  await ui.signIn(token);
  const contexts = (): Promise<boolean[]> =>
    page
      .locator(".xterm canvas:not([class])")
      .evaluateAll((all) =>
        all
          .flatMap((canvas) => (canvas as HTMLCanvasElement).getContext("webgl2") ?? [])
          .map((gl) => !gl.isContextLost()),
      );
  for (let count = 1; count <= 50; count++) {
    await page.getByRole("link", { name: "test-pod", exact: true }).click();
    await expect.poll(contexts, { intervals: [25] }).toEqual([true]);
    await page.keyboard.press(count <= 30 ? "Control+Shift+X" : "Control+Shift+L");
  }
  await expect(page.locator(".pane")).toHaveCount(20);
  await page.keyboard.press("Control+Shift+]");
  await page.keyboard.press("Control+Shift+]");
  await ui.prompt();
  await expect.poll(contexts).toEqual([true]);
  const before = await ui.pane.locator(".xterm").screenshot();
  await ui.run("ls /bin");
  expect((await ui.pane.locator(".xterm").screenshot()).length).toBeGreaterThan(2 * before.length);
  expect(lost).toEqual([]);
  await ui.button("Sign out").click();
});
