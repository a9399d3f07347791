// Transfers beside `kubectl exec … cat`, the memory that 1 GiB takes, and a flood of log lines.

import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { median } from "../support/bench.ts";
import { type Cluster, NAMESPACE } from "../support/cluster.ts";
import type { Console } from "../support/console.ts";
import { expect, test } from "../support/fixtures.ts";
import { PRINTER, browse, dashPod, download, print, scripted, toolLink, transfers } from "../support/operations.ts";
import { provided } from "../support/programs.ts";

const MIB = 1024 * 1024;

async function seconds(act: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await act();
  return (performance.now() - start) / 1000;
}

/** Runs `kubectl exec` with its input or output in a local file. */
async function kubectl(cluster: Cluster, args: string[], file: string, mode: "r" | "w"): Promise<void> {
  const descriptor = fs.openSync(file, mode);
  const flags = ["--kubeconfig", cluster.kubeconfig, "-n", NAMESPACE, "exec", ...args];
  const child = spawn(provided("PORTHOLE_TEST_KUBECTL"), flags, {
    stdio: mode === "r" ? [descriptor, "ignore", "inherit"] : ["ignore", descriptor, "inherit"],
  });
  expect((await once(child, "close"))[0]).toBe(0);
  fs.closeSync(descriptor);
}

async function finished(ui: Console): Promise<void> {
  await transfers(ui).locator(".good, .bad").waitFor({ timeout: 600_000 });
  await expect(transfers(ui)).not.toContainText("Not transferred");
}

async function down(ui: Console): Promise<number> {
  const started = download(ui, "Download big");
  const took = await seconds(async () => (await started).path());
  await finished(ui);
  await (await started).delete();
  await ui.button("Dismiss").click();
  return took;
}

async function up(ui: Console, file: string): Promise<number> {
  const took = await seconds(() =>
    ui.page
      .locator("input[type=file]")
      .setInputFiles(file)
      .then(() => finished(ui)),
  );
  await ui.button("Dismiss").click();
  return took;
}

/** Opens /tmp of a new pod, where `big` has `size` MiB, and gives a local file of that size. */
async function prepare(ui: Console, cluster: Cluster, size: number): Promise<[string, string]> {
  const [pod, local] = [await dashPod(cluster), test.info().outputPath("sent")];
  await cluster.exec(`dd if=/dev/urandom of=/tmp/big bs=1M count=${size}`, pod);
  fs.writeFileSync(local, "");
  fs.truncateSync(local, size * MIB);
  await ui.signIn((await cluster.userWith("files")).token, toolLink(ui, "files", pod));
  await browse(ui, "/tmp");
  await ui.button("Download big").waitFor();
  return [pod, local];
}

test("transfers beside kubectl", async ({ ui, cluster, defer }) => {
  test.setTimeout(900_000);
  const size = 128;
  const [pod, local] = await prepare(ui, cluster, size);
  defer(() => cluster.kubectl(["delete", "pod", pod]));
  defer(() => fs.rmSync(local));
  for (const checksum of ["MD5", "no checksum tool"]) {
    const rounds: number[][] = [];
    for (let round = 0; round < 3; round++) {
      rounds.push([
        await down(ui),
        await seconds(() => kubectl(cluster, [pod, "--", "cat", "/tmp/big"], local, "w")),
        await up(ui, local),
        await seconds(() => kubectl(cluster, ["-i", pod, "--", "sh", "-c", "cat >/tmp/sent"], local, "r")),
      ]);
      await cluster.exec("rm /tmp/sent", pod);
    }
    const speed = (column: number): number => size / median(rounds.map((round) => round[column] ?? NaN));
    for (const [name, column] of [["download", 0] as const, ["upload", 2] as const]) {
      const [ours, theirs] = [speed(column), speed(column + 1)];
      const figures = `${ours.toFixed(0)} MiB/s, kubectl ${theirs.toFixed(0)} MiB/s: ${(ours / theirs).toFixed(2)} times`;
      console.log(`${name} of ${size} MiB, ${checksum}: ${figures} (goal: 0.9)`);
    }
    await cluster.exec("rm -f /bin/md5sum /bin/sha256sum", pod);
  }
});

test("memory over 1 GiB", async ({ ui: shared, cluster, serve, browser, defer }) => {
  test.setTimeout(900_000);
  const gateway = await serve();
  const ui = shared.at(gateway.url);
  const [pod, local] = await prepare(ui, cluster, 1024);
  defer(() => cluster.kubectl(["delete", "pod", pod]));
  defer(() => fs.rmSync(local));
  const { processInfo } = await (await browser.newBrowserCDPSession()).send("SystemInfo.getProcessInfo");
  const renderers = processInfo.filter((it) => it.type === "renderer").map((it) => it.id);
  const resident = (pid?: number): number =>
    fs.existsSync(`/proc/${pid}`)
      ? Number(/RssAnon:\s*(\d+)/.exec(fs.readFileSync(`/proc/${pid}/status`, "utf8"))?.[1])
      : 0;
  const sample = (): number[] => [resident(gateway.process.child.pid), renderers.map(resident).reduce((a, b) => a + b)];
  const acts = {
    download: () => down(ui),
    upload: () => cluster.exec("rm /tmp/big", pod).then(() => up(ui, local)),
  };
  for (const [name, act] of Object.entries(acts)) {
    const samples = [sample()];
    const timer = setInterval(() => samples.push(sample()), 100);
    await act().finally(() => clearInterval(timer));
    for (const [column, part] of ["gateway", "page"].entries()) {
      const all = samples.map((it) => Math.round((it[column] ?? NaN) / 1024));
      const [early, late] = [all.slice(0, all.length >> 1), all.slice(all.length >> 1)].map((it) => Math.max(...it));
      console.log(
        `${name} of 1 GiB, ${part}: ${all[0]} MiB before; peak ${early} in the first half, ${late} in the second`,
      );
    }
  }
});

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
