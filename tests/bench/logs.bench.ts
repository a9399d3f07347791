// A flood of log lines.

import { median, seconds } from "../support/bench.ts";
import { expect, test } from "../support/fixtures.ts";
import { PRINTER, print, scripted, toolLink } from "../support/operations.ts";

test("20,000 log lines a second", async ({ ui, cluster, defer }) => {
  const pod = await scripted(cluster, `echo ready; ${PRINTER}`);
  defer(() => cluster.kubectl(["delete", "pod", pod]));
  await ui.signIn((await cluster.userWith("logs")).token, toolLink(ui, "logs", pod));
  await ui.page.locator(".log-line").waitFor();
  const line = String.raw`\033[32mINFO\033[m GET /api/v1/orders/4711 status=200 took=12ms client=10.0.0.1`;
  await print(
    cluster,
    pod,
    `yes "$(printf '${line}')" | head -n 2000 >/tmp/lines
    for i in $(seq 100); do cat /tmp/lines & sleep 0.095; wait; done; echo done`,
  );
  const frames = await ui.page.evaluateHandle(() => {
    const times: number[] = [];
    const tick = (time: number): number => (times.push(time), requestAnimationFrame(tick));
    requestAnimationFrame(tick);
    return times;
  });
  const keys: number[] = [];
  const ended = ui.page.locator(".log-line").getByText("done", { exact: true }).waitFor({ timeout: 120_000 });
  const took = seconds(() => ended);
  const search = ui.page.getByLabel("Search the log");
  for (let round = 0; round < 10; round++) {
    keys.push(await seconds(() => search.fill("orders").then(() => ui.page.getByText(/\d found/).waitFor())));
    await search.fill("");
    await ui.page.getByText(/\d found/).waitFor({ state: "hidden" });
  }
  const rate = 200_000 / (await took);
  await expect(ui.page.locator(".logs .badge")).toHaveText("150002 older dropped");
  const gaps = await frames.evaluate((times) => times.slice(1).map((time, index) => time - (times[index] ?? NaN)));
  console.log(`200,000 log lines at ${rate.toFixed(0)} a second, none lost`);
  console.log(`between frames: median ${median(gaps).toFixed(0)} ms, longest ${Math.max(...gaps).toFixed(0)} ms`);
  console.log(`a search meanwhile, with the driver's delay: median ${(median(keys) * 1000).toFixed(0)} ms`);
});
