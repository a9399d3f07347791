// The cost of the page and the gateway, and how fast a shell comes back.

import { once } from "node:events";
import type { Terminal } from "@xterm/xterm";
import WebSocket from "ws";
import { median, report, residentKiB, spread } from "../support/bench.ts";
import type { Console } from "../support/console.ts";
import { expect, test } from "../support/fixtures.ts";
import { subprotocol } from "../support/http.ts";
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
  report("first load, up to a prompt in WebGL", `${Math.round(bytes / 1000)} KB`, {
    words: "500 KB",
    met: bytes <= 500_000,
  });
  await ui.button("Sign out").click();
  await page.goto(`${ui.url}healthz`);
  assets = 0;
  await ui.shell(token);
  report("assets fetched on a repeat visit", `${assets} bytes`);
});

test("gateway memory", async ({ serve, cluster, token }) => {
  const count = 200;
  const gateway = await serve([`--max-sessions-per-user=${count + 1}`, "--log-level=info"]);
  await fetch(`${gateway.url}readyz`);
  const resident = (): number => residentKiB(gateway.process.child.pid);
  const idle = (resident() * 1024) / 1e6;
  report("idle gateway", `${idle.toFixed(1)} MB`, { words: "15 MB", met: idle <= 15 });

  // Each has a socket and a sign-in of its own, which is the dearest way.
  const open = async (index: number): Promise<WebSocket> => {
    const socket = new WebSocket(`${gateway.url}api/sessions`, ["v1.session.porthole", subprotocol(token)]);
    const prompt = new Promise((seen) =>
      socket.on("message", (data: Buffer) => data.includes("/ # ") && seen(undefined)),
    );
    await once(socket, "open");
    const [secret, target] = [
      `${index}`.padStart(32, "s"),
      { cluster: cluster.name, namespace: "test-ns", pod: "test-pod" },
    ];
    socket.send(JSON.stringify({ hello: { cluster: cluster.name, secret, client: secret, extras: [] } }));
    socket.send(JSON.stringify({ open: { stream: 1, target, program: {}, size: { cols: 80, rows: 24 } } }));
    await prompt;
    return socket;
  };
  const sockets = [await open(0)];
  const before = resident();
  for (let index = 1; index <= count; index++) sockets.push(await open(index));
  const each = (resident() - before) / count;
  report(`each of ${count} fresh 80×24 sessions`, `${Math.round(each)} KiB`, { words: "256 KiB", met: each <= 256 });
  for (const socket of sockets) socket.close();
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
