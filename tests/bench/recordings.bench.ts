// A filter over a large store of recordings.

import { Library, storeRecording, test } from "../support/audit.ts";
import { median, report, seconds, spread } from "../support/bench.ts";
import { expect } from "../support/fixtures.ts";
import { processorTime } from "../support/processes.ts";

const ROUNDS = 5;
const HOUR = 3_600_000;

for (const [layout, hours] of Object.entries({ "90 days": 90 * 24, "one day": 23 })) {
  test(`a filter over 20,000 recordings of ${layout}`, async ({ serve, audit, cluster }) => {
    const auditor = await cluster.userWith("auditor");
    const store = (hour: number, about: object): string =>
      storeRecording(audit.store, cluster.name, new Date(Date.UTC(2026, 0, 1) + hour * HOUR), about, []);
    // The one match is the oldest, so every header has to be read.
    const wanted = store(0, { user: "ann", pod: "db-0", reason: "the needle" });
    let [count, lastEach] = [1, NaN];
    for (const size of [5000, 10_000, 20_000]) {
      for (; count < size; count++) {
        const about = { user: `user-${count % 200}@example.com`, pod: `web-${count % 500}`, reason: `INC-${count}` };
        store(0.1 + ((count * 0.618) % 1) * hours, about);
      }
      const [first, whole, cost, again] = [[], [], [], []] as [number[], number[], number[], number[]];
      for (let round = 0; round < ROUNDS; round++) {
        const gateway = await serve([...audit.flags("on"), "--log-level=info"]);
        const library = new Library(gateway, cluster, auditor.token);
        /** How long each request took, until the store was searched. */
        const search = async (): Promise<number[]> => {
          const [times, found] = [[] as number[], [] as string[]];
          for (let before: string | null = ""; before !== null;) {
            const took = await seconds(async () => {
              const { recordings, next } = await library.list(`reason=needle&before=${before}`);
              found.push(...recordings.map(({ id }) => id));
              before = next;
            });
            times.push(took * 1000);
          }
          expect(found).toEqual([wanted]);
          return times;
        };
        const used = (): number => processorTime(gateway.process.child.pid);
        const before = used();
        const [cold, sum] = [await search(), (times: number[]): number => times.reduce((a, b) => a + b)];
        cost.push(used() - before);
        first.push(cold[0] ?? NaN);
        whole.push(sum(cold));
        again.push(sum(await search()));
        await gateway.process.stop();
      }
      const each = (1000 * median(cost)) / size;
      const growth = { words: "no more for each than in half the store", met: each <= 1.25 * lastEach };
      report(`${size}, a new gateway's first page`, spread(first, "ms"), { words: "1 s", met: median(first) <= 1000 });
      report("  the whole search", spread(whole, "ms"));
      report(
        "  its processor time",
        `${spread(cost, "ms")}, ${each.toFixed(0)} µs each`,
        lastEach ? growth : undefined,
      );
      report("  the same again", spread(again, "ms"));
      lastEach = each;
    }
  });
}
