// The Prometheus listener, read by Prometheus's own Python parser.

import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import WebSocket from "ws";
import { NAMESPACE, unique } from "../support/cluster.ts";
import { expect, test } from "../support/fixtures.ts";
import type { Gateway } from "../support/gateway.ts";
import { bearer, send } from "../support/http.ts";
import { METRICS, metric, metricsUrl, scrape } from "../support/metrics.ts";
import { Wire } from "../support/network.ts";
import { toolLink } from "../support/operations.ts";
import { ROOT, provided, run } from "../support/programs.ts";

async function parsed(gateway: Gateway): Promise<Record<string, number>> {
  const script = path.join(import.meta.dirname, "read_metrics.py");
  const { code, stdout, stderr } = await run(provided("PORTHOLE_TEST_PYTHON"), [script], {
    input: await scrape(gateway),
  });
  expect(code, stderr).toBe(0);
  return JSON.parse(stdout);
}

test("metrics are off by default, and never share a port with the console", async ({ gateway, serve }) => {
  expect(gateway.log).not.toContain("Metrics are at");
  const measured = await serve([METRICS]);
  expect((await send(measured, "/metrics")).status).toBe(404);
  expect((await fetch(new URL("/config.json", metricsUrl(measured)))).status).toBe(404);
  const taken = `--metrics-listen=${new URL(metricsUrl(measured)).host}`;
  await expect(serve([taken])).rejects.toThrow("--metrics-listen picks another address");
});

test("requests are counted under labels that no caller chooses", async ({ serve, cluster, token }) => {
  const gateway = await serve([METRICS]);
  const pod = `/clusters/${cluster.name}/api/v1/namespaces/${NAMESPACE}/pods/test-pod`;
  await send(gateway, pod, bearer(token));
  await send(gateway, pod, bearer("made-up-token"));
  await send(gateway, pod);
  for (const name of ["made-up-1", "made-up-2"]) {
    await send(gateway, `/clusters/${name}/version`, bearer(token));
    await send(gateway, `/${name}`, {}, undefined, "PURGE");
  }

  const samples = await parsed(gateway);
  expect(samples).toMatchObject({
    "porthole_requests_total /clusters/{*rest} 2xx": 1,
    "porthole_requests_total /clusters/{*rest} 4xx": 4,
    "porthole_requests_total other 4xx": 2,
    "porthole_refusals_total no-token": 1,
    "porthole_refusals_total unknown-cluster": 2,
    porthole_bad_tokens_total: 1,
    [`porthole_upstream_duration_seconds_count ${cluster.name}`]: 2,
  });
  for (const name of ["process_resident_memory_bytes", "process_open_fds", "process_max_fds", "porthole_tasks"]) {
    expect(samples[name], name).toBeGreaterThan(0);
  }
  const text = await scrape(gateway);
  expect(text).not.toMatch(/made-up|PURGE|test-pod|test-ns|test-sa|eyJ/);

  const manual = fs.readFileSync(path.join(ROOT, "docs/reference/metrics.md"), "utf8");
  const served = [...text.matchAll(/^# TYPE (\S+) (\S+)/gm)].map(
    ([, name, type]) => `${name}${type === "counter" ? "_total" : ""}`,
  );
  expect([...manual.matchAll(/^\| `(\w+)`/gm)].map(([, name]) => name).sort()).toEqual(served.sort());
});

test("gauges follow what is open, and skipped output is counted", async ({ serve, cluster, token, ui, defer }) => {
  const gateway = await serve([METRICS, "--session-buffer=4KiB"]);
  const becomes = (name: string, value: number): Promise<void> =>
    expect.poll(() => metric(gateway, `porthole_${name}`), name).toBe(value);
  const wire = await Wire.to(gateway.port, defer);
  const own = ui.at(wire.url);
  await own.shell(token);
  await becomes("sessions", 1);

  const file = `/tmp/${unique("flood")}`;
  await own.enter(`echo wait''ing; until [ -e ${file} ]; do sleep 0.1; done; seq 50000 | cat; rm ${file}`);
  await own.shows(/^waiting/m);
  const resume = wire.stall();
  await cluster.exec(`touch ${file}; while [ -e ${file} ]; do sleep 0.1; done`);
  resume();
  await own.shows(/^50000/m);
  expect(await metric(gateway, "porthole_skipped_bytes_total")).toBeGreaterThan(0);
  await own.enter("exit");
  await becomes("sessions", 0);

  const exec = `clusters/${cluster.name}/api/v1/namespaces/${NAMESPACE}/pods/test-pod/exec?command=head&command=-c1&stdin=1&stdout=1`;
  const relay = new WebSocket(gateway.url + exec, "v5.channel.k8s.io", { headers: bearer(token) });
  await once(relay, "open");
  await becomes("relays", 1);
  relay.send(Buffer.from("\0x"));
  await becomes("relays", 0);

  const reader = await cluster.userWith("shell", "logs");
  const direct = ui.at(gateway.url);
  await direct.signIn(reader.token, toolLink(direct, "logs", "test-pod"));
  await becomes("operations", 1);
  await ui.page.close();
  wire.cut();
  await becomes("operations", 0);
  await expect
    .poll(
      async () =>
        (await metric(gateway, "porthole_connections")) - (await metric(gateway, "porthole_lobby_connections")),
    )
    .toBe(0);
});
