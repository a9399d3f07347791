// The cost of the page, and how fast a shell opens and comes back.

import type { Terminal } from "@xterm/xterm";
import { kubectlShell, timeToPrompt } from "../support/baselines.ts";
import { inTurns, median, ratio, report, spread } from "../support/bench.ts";
import type { Console } from "../support/console.ts";
import { expect, test } from "../support/fixtures.ts";
import { Wire } from "../support/network.ts";

/** Starts a clock in the page, and stops it at the frame that shows a last line which fits `pattern`. */
function stopwatch(ui: Console, pattern: RegExp, from: "now" | "keydown"): Promise<() => Promise<number>> {
  const watch = (element: Element, [source, from]: string[]): { done: Promise<number> } => {
    const { terminal } = element as unknown as { terminal: Terminal };
    let start = from === "now" ? performance.now() : undefined;
    const onKey = (event: KeyboardEvent): unknown => event.key === "c" && (start ??= event.timeStamp);
    window.addEventListener("keydown", onKey, { capture: true });
    const done = new Promise<number>((resolve) => {
      const watcher = terminal.onRender(() => {
        const { active } = terminal.buffer;
        const line = active.getLine(active.baseY + active.cursorY)?.translateToString(true) ?? "";
        if (start === undefined || !new RegExp(source ?? "").test(line)) return;
        watcher.dispose();
        resolve(performance.now() - start);
      });
    });
    return { done };
  };
  const handle = ui.pane.locator(".widget").evaluateHandle(watch, [pattern.source, from]);
  return handle.then((running) => () => running.evaluate(({ done }) => done));
}

test("first load", async ({ ui, page, token }) => {
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("Network.enable");
  const addresses = new Map<string, string>();
  let [bytes, assets] = [0, 0];
  devtools.on("Network.requestWillBeSent", ({ requestId, request }) => addresses.set(requestId, request.url));
  devtools.on("Network.loadingFinished", ({ requestId, encodedDataLength }) => {
    const address = addresses.get(requestId) ?? "";
    if (!address.includes("/clusters/")) bytes += encodedDataLength;
    if (address.includes("/assets/")) assets += encodedDataLength;
  });
  await ui.prefer({ renderer: "webgl" });
  await ui.shell(token);
  await expect(ui.pane.locator("canvas").first()).toBeAttached();
  report("first load, up to a prompt in WebGL", `${(bytes / 1000).toFixed(1)} KB`, {
    words: "550 KB",
    met: bytes <= 550_000,
  });
  await page.keyboard.press("Control+Shift+L");
  await expect(page.locator("a.pod").first()).toBeVisible();
  report("the same with the pod list", `${Math.round(bytes / 1000)} KB`);
  await ui.button("Sign out").click();
  await page.goto(`${ui.url}healthz`);
  assets = 0;
  await ui.shell(token);
  report("assets fetched on a repeat visit", `${assets} bytes`, { words: "0", met: assets === 0 });
});

test("from a click on a pod to its prompt", async ({ ui, page, cluster, token }) => {
  await ui.signIn(token);
  const exec = kubectlShell(cluster, token);
  const measures = {
    Porthole: async (): Promise<number> => {
      const link = page.getByRole("link", { name: "test-pod", exact: true });
      const time = await link.evaluate(async (link: HTMLElement) => {
        const [root, start] = [link.getRootNode() as ShadowRoot, performance.now()];
        link.click();
        while (!root.querySelector(".xterm-rows")?.textContent.includes("#")) await new Promise(requestAnimationFrame);
        return performance.now() - start;
      });
      await ui
        .button(/^Close/)
        .first()
        .click();
      await expect(link).toBeVisible();
      await page.waitForTimeout(700);
      return time;
    },
    kubectl: () => timeToPrompt(exec),
  };
  // This fills kubectl's discovery cache. The page gets no such help.
  await measures.kubectl();
  const times = await inTurns(15, "ms", measures);
  ratio("click to prompt, over kubectl exec -it", times.Porthole, times.kubectl, { most: 1 });
});

test("typing again after the network returns", async ({ ui, page, gateway, token, defer }) => {
  const wire = await Wire.to(gateway.port, defer);
  await ui.at(wire.url).shell(token);
  for (const fault of ["down", "blackHole"] as const) {
    const times: number[] = [];
    for (let round = 0; round < 7; round++) {
      await ui.run("true");
      wire[fault]();
      // The outage itself. No browser event announces its end.
      await page.waitForTimeout(3000 + round * 130);
      const clock = await stopwatch(ui, /# x$/, "now");
      wire.restore();
      await page.keyboard.press("x");
      times.push(await clock());
      await page.keyboard.press("Backspace");
    }
    const name = `first echo after ${fault === "down" ? "a cut" : "a black hole"} of 3 s`;
    report(name, spread(times, "ms"), { words: "1000 ms", met: median(times) <= 1000 });
  }
});

test("Ctrl-C under a flood", async ({ ui, page, token }) => {
  await ui.shell(token);
  const times = { "sleep 999": [] as number[], yes: [] as number[] };
  for (let round = 0; round < 9; round++) {
    for (const [command, list] of Object.entries(times)) {
      await ui.enter(command);
      // Long enough for a flood to fill every buffer on its way.
      await page.waitForTimeout(command === "yes" ? 2000 : 300);
      const clock = await stopwatch(ui, /# ?$/, "keydown");
      await page.keyboard.press("Control+c");
      list.push(await clock());
    }
  }
  const limit = Math.max(100, 3 * median(times["sleep 999"]));
  report("Ctrl-C to prompt, idle", spread(times["sleep 999"], "ms"));
  report("Ctrl-C to prompt, under yes", spread(times.yes, "ms"), {
    words: `${Math.round(limit)} ms`,
    met: median(times.yes) <= limit,
  });
});
