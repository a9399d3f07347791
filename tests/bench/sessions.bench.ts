// What idle sessions cost the gateway, and whether that grows faster than their number.

import { setTimeout } from "node:timers/promises";
import { ratio, report, residentKiB } from "../support/bench.ts";
import { test as base } from "../support/fixtures.ts";
import type { Gateway } from "../support/gateway.ts";
import { processorTime } from "../support/processes.ts";
import { ECHOES, Shell, echoes } from "../support/shells.ts";

/** As long as the gateway's slowest periodic check. */
const IDLE_SECONDS = 60;

// A worker fixture gives this file a sandbox of its own, with which its shells end.
const test = base.extend<object, { alone: void }>({ alone: [({}, use) => use(), { scope: "worker", auto: true }] });

test("200 and 2,000 idle sessions", async ({ serve, cluster, token, defer }) => {
  test.setTimeout(900_000);
  const start = (): Promise<Gateway> =>
    serve(["--max-sessions=2100", "--max-sessions-per-user=2100", "--max-memory=8GiB", "--log-level=warn"]);
  const [one, few, many] = [await start(), await start(), await start()];
  await fetch(`${one.url}readyz`);
  const idle = (residentKiB(one.process.child.pid) * 1024) / 1e6;
  report("idle gateway", `${idle.toFixed(1)} MB`, { words: "15 MB", met: idle <= 15 });

  const echoing = (gateway: Gateway): Promise<Shell> =>
    Shell.session(gateway.url, cluster, token, ECHOES).prints("ready");
  const typed = { "1 session": await echoing(one), "2,000 sessions": await echoing(many) };
  (await echoing(few)).close();
  const used = ({ process: { child } }: Gateway): [number, number] => [
    residentKiB(child.pid),
    processorTime(child.pid),
  ];
  const fresh = [few, many].map(used);

  // Each has a socket and a sign-in of its own, which is the dearest way.
  const queue = Array.from({ length: 2200 }, (_, index) => (index % 11 === 0 ? few : many));
  const opener = async (): Promise<void> => {
    for (let gateway; (gateway = queue.pop());) {
      const shell = await Shell.session(gateway.url, cluster, token).prints("# ");
      defer(() => shell.close());
    }
  };
  await Promise.all(Array.from({ length: 4 }, opener));
  const opened = [few, many].map(used);
  await setTimeout(IDLE_SECONDS * 1000);
  const rested = [few, many].map(used);

  const each = (name: string, from: number[][], to: number[][], column: number, unit: string): number => {
    const [small = NaN, large = NaN] = [200, 2000].map(
      (count, row) => ((to[row]?.[column] ?? NaN) - (from[row]?.[column] ?? NaN)) / count,
    );
    report(`  ${name}`, `${small.toFixed(1)} ${unit} each of 200, ${large.toFixed(1)} ${unit} each of 2,000`);
    ratio(`${name} a session, 2,000 over 200`, [large], [small], { most: 1 });
    return large;
  };
  const memory = each("memory", fresh, rested, 0, "KiB");
  report("each of 2,000 idle sessions", `${Math.round(memory)} KiB`, { words: "128 KiB", met: memory <= 128 });
  each("processor time to open", fresh, opened, 1, "ms");
  each("processor time for an idle minute", opened, rested, 1, "ms");

  const { p99 } = await echoes(typed);
  ratio("echo p99, 2,000 sessions over one", p99["2,000 sessions"], p99["1 session"], { most: 2 });
  // Stopped gently, they would take minutes to hang up 2,200 shells in one pod.
  for (const gateway of [few, many]) gateway.process.child.kill("SIGKILL");
});

test("sessions that are full, and sessions that are over", async ({ serve, cluster, token, defer }) => {
  test.setTimeout(600_000);
  const line = [0, 1, 2, 3, 4, 5, 6, 7].map((colour) => `\\033[3${colour}m%025d`).join("");
  const kinds = [
    [
      "a full coloured scrollback at 200 columns",
      200,
      `yes "$(printf '${line}')" | head -n 5100; echo end; cat`,
      { cols: 200, rows: 50 },
      1536,
    ],
    ["a finished screenful", 1000, "yes $(printf %079d 0) | head -n 23; printf end", { cols: 80, rows: 24 }, 20],
  ] as const;
  for (const [name, count, command, size, most] of kinds) {
    const gateway = await serve(["--max-sessions-per-user=2000", "--max-memory=8GiB", "--log-level=warn"]);
    const add = async (count: number): Promise<number> => {
      for (let opened = 0; opened < count; opened++) {
        const shell = Shell.session(gateway.url, cluster, token, command, size);
        shell.socket.on("error", () => undefined);
        await shell.prints("end");
        defer(() => shell.close());
        if (!command.endsWith("cat")) shell.close();
      }
      // Replay buffers are freed within 30 s.
      await setTimeout(32_000);
      return residentKiB(gateway.process.child.pid);
    };
    const warm = await add(5);
    const each = Math.round(((await add(count)) - warm) / count);
    report(`each of ${count} sessions with ${name}`, `${each} KiB`, { words: `${most} KiB`, met: each <= most });
    await gateway.process.stop("SIGKILL");
  }
});
