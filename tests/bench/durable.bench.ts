// What a keeper costs, and how soon its shell is back.

import { setTimeout } from "node:timers/promises";
import { inTurns, median, ratio, report, seconds, spread } from "../support/bench.ts";
import { Cluster } from "../support/cluster.ts";
import { expect, test } from "../support/fixtures.ts";
import { Wire } from "../support/network.ts";
import { ECHOES, Shell, echoes } from "../support/shells.ts";

test("a durable shell beside an ordinary one", async ({ gateway, cluster, token }) => {
  const open = (durable: boolean, command?: string): Shell =>
    Shell.session(gateway.url, cluster, token, command, undefined, durable);
  const toPrompt = (durable: boolean) => async (): Promise<number> => {
    const start = performance.now();
    const shell = await open(durable).prints("# ");
    const time = performance.now() - start;
    shell.socket.on("error", () => undefined);
    shell.type("exit\r");
    await setTimeout(300);
    shell.close();
    return time;
  };
  const times = await inTurns(15, "ms", { ordinary: toPrompt(false), durable: toPrompt(true) });
  const more = median(times.durable) - median(times.ordinary);
  report("more to the first prompt", `${Math.round(more)} ms`, { words: "300 ms", met: more <= 300 });

  const full = await open(true, "yes | head -c 3000000; printf full; exec cat").prints("full");
  // Its three processes share the program's pages, and each counts them.
  const resident = "for p in $(pidof porthole-keeper); do grep VmRSS /proc/$p/status; done";
  const each = ((await cluster.exec(resident)).match(/\d+/g) ?? ["NaN"]).map(Number);
  const sum = each.reduce((a, b) => a + b);
  report("resident in the container, with a full buffer", `${sum} KiB in ${each.length} processes`, {
    words: "3 MiB",
    met: sum <= 3072,
  });
  full.close();

  const [ordinary, durable] = [await open(false, ECHOES).prints("ready"), await open(true, ECHOES).prints("ready")];
  const { p50, p99 } = await echoes({ ordinary, durable });
  ratio("echo p50, durable over ordinary", p50.durable, p50.ordinary, { most: 1.25 });
  ratio("echo p99, durable over ordinary", p99.durable, p99.ordinary, { most: 1.25 });
});

test("typing again in a durable shell after a hop returns", async ({ ui, page, serve, defer }) => {
  test.setTimeout(600_000);
  const cluster = await Cluster.start();
  defer(() => cluster.stop());
  const start = () => serve(["--kubeconfig", cluster.kubeconfig]);
  let gateway = await start();
  const wire = await Wire.to(gateway.port, defer);
  const web = ui.at(wire.url, cluster.name);
  await web.prefer({ durable: true });
  await web.shell(await cluster.token("test-sa"));
  const mend = () => cluster.fault("none");
  const hops = {
    gateway: [() => gateway.process.stop("SIGKILL"), async () => void (wire.port = (gateway = await start()).port)],
    "API server": [() => cluster.fault("no-api-server"), mend],
    kubelet: [() => cluster.fault("unreachable").then(() => cluster.fault("drop")), mend],
  } as const;
  for (const [name, [fail, restore]] of Object.entries(hops)) {
    const times: number[] = [];
    for (let round = 0; round < 7; round++) {
      await web.run("true");
      await fail();
      // The outage itself, which ends at another point between two tries each time.
      await page.waitForTimeout(5000 + round * 170);
      await restore();
      const typing = async (): Promise<void> => {
        await expect.poll(() => web.status.textContent(), { intervals: [25] }).toBe("Connected");
        await page.keyboard.press("x");
        await web.shows(/# x$/);
      };
      times.push(1000 * (await seconds(typing)));
      await page.keyboard.press("Backspace");
    }
    report(`first echo after the ${name} is back`, spread(times, "ms"), {
      words: "2000 ms",
      met: median(times) <= 2000,
    });
  }
});
