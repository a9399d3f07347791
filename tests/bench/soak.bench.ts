// Whether long use leaves anything behind, in the gateway or in the page. A leak fails it.

import path from "node:path";
import { setTimeout } from "node:timers/promises";
import type { CDPSession } from "@playwright/test";
import { report } from "../support/bench.ts";
import { expect, test } from "../support/fixtures.ts";
import { METRICS, metric } from "../support/metrics.ts";
import { visits } from "../support/visits.ts";

const MINUTES = Number(process.env.PORTHOLE_SOAK_MINUTES ?? 20);
const TERMINALS = Math.ceil(10 * MINUTES);
/** Between one visitor's visits. */
const PAUSE_MS = 500;
const VISITORS = 3;
/** Longer than the grace and the gateway's sweep of unused sign-ins together. */
const REST_MS = 45_000;

/** Prints each figure at the start and the end, and fails if one grew by more than its slack. */
function compare<Name extends string>(
  start: Record<Name, number>,
  end: Record<Name, number>,
  slack: Partial<Record<NoInfer<Name>, number>>,
): void {
  for (const name of Object.keys(start) as Name[]) {
    const most = start[name] + (slack[name] ?? 0);
    report(`  ${name}`, `${start[name]}, then ${end[name]}`, { words: `at most ${most}`, met: end[name] <= most });
    expect.soft(end[name], name).toBeLessThanOrEqual(most);
  }
}

test("soak of the gateway", async ({ serve, cluster }) => {
  test.setTimeout((1.2 * MINUTES + 10) * 60_000);
  const gateway = await serve([
    METRICS,
    "--log-level=warn",
    "--session-grace=10s",
    "--session-recheck=5s",
    "--session-buffer=64KiB",
    `--audit-log=${path.join(cluster.folder, "audit.log")}`,
    "--recording=required",
    `--recording-store=${path.join(cluster.folder, "recordings")}`,
  ]);
  const all = Object.entries(visits(gateway, cluster, (await cluster.userWith("shell", "logs")).token));
  const resident = async (): Promise<number> => (await metric(gateway, "process_resident_memory_bytes")) / 1024;

  let made = 0;
  const load = async (minutes: number): Promise<void> => {
    const end = performance.now() + minutes * 60_000;
    const visitor = async (): Promise<void> => {
      while (performance.now() < end) {
        const [name, visit] = all[made++ % all.length] ?? [];
        await visit?.().catch((cause) => Promise.reject(new Error(name, { cause })));
        await setTimeout(PAUSE_MS);
      }
    };
    await Promise.all(Array.from({ length: VISITORS }, visitor));
  };
  const rested = async (): Promise<Record<string, number>> => {
    await setTimeout(REST_MS);
    for (const gauge of ["sessions", "relays", "operations"])
      await expect.poll(() => metric(gateway, `porthole_${gauge}`), { message: gauge }).toBe(0);
    return {
      "resident KiB": await resident(),
      tasks: await metric(gateway, "porthole_tasks"),
      descriptors: await metric(gateway, "process_open_fds"),
      connections: await metric(gateway, "porthole_connections"),
    };
  };

  await load(MINUTES / 10);
  const [start, warming, course] = [await rested(), made, [] as number[]];
  for (let tenth = 0; tenth < 10; tenth++) {
    await load(MINUTES / 10);
    course.push(await resident());
  }
  report(`${made - warming} visits in ${MINUTES} minutes`, `resident KiB at each tenth: ${course.join(", ")}`);
  // Idle connections to the cluster are kept for up to 100 seconds, and their number varies.
  await setTimeout(REST_MS + 15_000);
  // The allocator keeps some of what was freed.
  compare(start, await rested(), { "resident KiB": 4096 });
  for (const failures of ["audit_failures", "audit_dropped", "recording_failures"])
    expect(await metric(gateway, `porthole_${failures}_total`), failures).toBe(0);
});

/** Runs in the page. DevTools' own search for objects may never return. */
function watchWasmMemory(): void {
  const [memories, instantiate] = [new Set<WebAssembly.Memory>(), WebAssembly.instantiateStreaming];
  WebAssembly.instantiateStreaming = async (...args) => {
    const made = await instantiate(...args);
    for (const each of Object.values(made.instance.exports)) if (each instanceof WebAssembly.Memory) memories.add(each);
    return made;
  };
  Object.assign(globalThis, { wasmBytes: () => [...memories].reduce((sum, it) => sum + it.buffer.byteLength, 0) });
}

/** What the page holds once its garbage is collected. */
async function held(devtools: CDPSession): Promise<Record<string, number>> {
  const wasm = await devtools.send("Runtime.evaluate", { expression: "wasmBytes()" });
  expect(wasm.result.value).toBeGreaterThan(0);
  // What one collection finalizes, the next frees.
  for (let round = 0; round < 3; round++) {
    await setTimeout(1000);
    await devtools.send("HeapProfiler.collectGarbage");
  }
  const { nodes, jsEventListeners } = await devtools.send("Memory.getDOMCounters");
  const { usedSize, backingStorageSize } = await devtools.send("Runtime.getHeapUsage");
  return {
    "JS heap KiB": Math.round(usedSize / 1024),
    "buffers KiB": Math.round(backingStorageSize / 1024),
    "wasm KiB": wasm.result.value / 1024,
    "DOM nodes": nodes,
    listeners: jsEventListeners,
  };
}

test("soak of the page", async ({ ui, page, token }) => {
  test.setTimeout((TERMINALS + 30) * 15_000);
  await page.addInitScript(watchWasmMemory);
  await ui.shell(token);
  const devtools = await page.context().newCDPSession(page);
  const use = async (terminals: number): Promise<void> => {
    for (let count = 0; count < terminals; count++) {
      // Splits and tabs in turn.
      if (count % 2 === 0) {
        await page.keyboard.press("Control+Shift+E");
      } else {
        await page.keyboard.press("Control+Shift+L");
        await page.getByRole("link", { name: "bash-pod", exact: true }).click();
      }
      await expect(page.locator(".pane")).toHaveCount(2);
      await ui.prompt();
      await ui.run("seq 200");
      await page.keyboard.press("Control+Shift+X");
      await expect(page.locator(".pane")).toHaveCount(1);
      await setTimeout(4 * PAUSE_MS);
    }
  };

  await use(2 * Math.ceil(TERMINALS / 20));
  const start = await held(devtools);
  await use(TERMINALS);
  report("the page", `${TERMINALS} terminals opened and closed`);
  // Compiled code is on the heap too, and wasm memory grows in pages of 64 KiB.
  compare(start, await held(devtools), { "JS heap KiB": 1536, "buffers KiB": 256, "wasm KiB": 128 });
});
