// The gateway as a relay, beside a direct socket, kubectl proxy and nginx.

import { once } from "node:events";
import { kubectlRelay, nginxRelay } from "../support/baselines.ts";
import { inTurns, ratio, report, seconds, spread } from "../support/bench.ts";
import { expect, test } from "../support/fixtures.ts";
import { processorTime } from "../support/processes.ts";
import type { Process } from "../support/programs.ts";
import { ECHOES, Shell, echoes } from "../support/shells.ts";

const MIB = 1024 * 1024;

test("keystroke echo", async ({ serve, cluster, token, defer }) => {
  const gateway = await serve(["--log-level=warn"]);
  const relayed = (server: string): Promise<Shell> => Shell.channel(server, cluster, token, ECHOES).prints("ready");
  const { p50, p99 } = await echoes({
    direct: await relayed(cluster.server),
    "kubectl proxy": await relayed((await kubectlRelay(cluster, token, defer))[0]),
    nginx: await relayed(await nginxRelay(cluster, defer)),
    channel: await relayed(`${gateway.url}clusters/${cluster.name}`),
    session: await Shell.session(gateway.url, cluster, token, ECHOES).prints("ready"),
  });
  for (const [name, times] of Object.entries({ p50, p99 })) {
    for (const protocol of ["channel", "session"] as const) {
      for (const peer of ["kubectl proxy", "nginx"] as const) {
        ratio(`echo ${name}, ${protocol} over ${peer}`, times[protocol], times[peer], { most: 1 });
      }
    }
  }
});

test("relay throughput", async ({ serve, cluster, token, defer }) => {
  const size = 512;
  const gateway = await serve(["--log-level=warn"]);
  const [proxy, kubectl] = await kubectlRelay(cluster, token, defer);
  const costs = { gateway: [] as number[], "kubectl proxy": [] as number[] };
  const through = (server: string, relay?: Process, cost?: number[]) => async (): Promise<number> => {
    const before = processorTime(relay?.child.pid);
    const shell = Shell.channel(server, cluster, token, `dd if=/dev/zero bs=1M count=${size} 2>/dev/null`, false);
    let bytes = 0;
    shell.on("output", (data) => (bytes += data.length));
    const time = await seconds(() => once(shell.socket, "close"));
    expect(bytes).toBe(size * MIB);
    cost?.push(((processorTime(relay?.child.pid) - before) * 1024) / size);
    return size / time;
  };
  const speeds = await inTurns(7, "MiB/s", {
    direct: through(cluster.server),
    nginx: through(await nginxRelay(cluster, defer)),
    "kubectl proxy": through(proxy, kubectl, costs["kubectl proxy"]),
    gateway: through(`${gateway.url}clusters/${cluster.name}`, gateway.process, costs.gateway),
  });
  for (const [name, cost] of Object.entries(costs)) report(`  ${name}`, spread(cost, "ms of processor a GiB"));
  ratio("throughput, over kubectl proxy", speeds.gateway, speeds["kubectl proxy"], { least: 1 });
  ratio("processor time a GiB, over kubectl proxy", costs.gateway, costs["kubectl proxy"], { most: 1 });
});
