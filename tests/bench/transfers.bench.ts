// Transfers beside `kubectl exec … cat`, and the memory that 1 GiB takes.

import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import { BareBrowser } from "../support/bare-browser.ts";
import { median, report, seconds, spread } from "../support/bench.ts";
import { type Cluster, NAMESPACE } from "../support/cluster.ts";
import { test as base, expect } from "../support/fixtures.ts";
import { dashPod } from "../support/operations.ts";
import { descendants, processorTimes } from "../support/processes.ts";
import { provided } from "../support/programs.ts";

const MIB = 1024 * 1024;
const ROUNDS = 5;

const test = base.extend<{ pod: string; local: string; bare: BareBrowser }>({
  pod: async ({ cluster }, use) => {
    const pod = await dashPod(cluster);
    await cluster.exec("touch /tmp/big", pod);
    await use(pod);
    await cluster.kubectl(["delete", "pod", pod, "--wait=false"]);
  },
  local: async ({}, use) => {
    const file = test.info().outputPath("sent");
    fs.writeFileSync(file, "");
    await use(file);
    fs.rmSync(file);
  },
  // It shows the pod's /tmp.
  bare: async ({ cluster, gateway, pod }, use) => {
    const bare = new BareBrowser();
    await bare.open(`${gateway.url}#/${cluster.name}/!files/${NAMESPACE}/${pod}`);
    await bare.submit("textarea.secret", (await cluster.userWith("files")).token);
    await bare.with(".entries[aria-busy=false]");
    await bare.submit("[aria-label=Path]", "/tmp");
    await bare.with("[aria-label='Download big']");
    await use(bare);
    await bare.stop();
  },
});

/** Runs `kubectl exec` with its input or output in a local file. */
async function kubectl(cluster: Cluster, args: string[], file: string, mode: "r" | "w"): Promise<void> {
  const descriptor = fs.openSync(file, mode);
  const flags = ["--kubeconfig", cluster.kubeconfig, "-n", NAMESPACE, "exec", ...args];
  const child = spawn(provided("PORTHOLE_TEST_KUBECTL"), flags, {
    stdio: mode === "r" ? [descriptor, "ignore", "inherit"] : ["ignore", descriptor, "inherit"],
  });
  expect((await once(child, "close"))[0]).toBe(0);
  // Chromium waits for the disk too, before it gives a download its name.
  if (mode === "w") fs.fdatasyncSync(descriptor);
  fs.closeSync(descriptor);
}

async function finished(bare: BareBrowser, verdict: string): Promise<void> {
  expect((await bare.with(".transfers :is(.good, .bad)", "it.closest('li').textContent")).value).toContain(verdict);
  await bare.with("[aria-label=Dismiss]", "it.click()");
}

/** Downloads /tmp/big, and waits until the browser has given the file its name. */
async function down(bare: BareBrowser, verdict: string): Promise<void> {
  await bare.with("[aria-label='Download big']", "it.click()");
  await finished(bare, verdict);
  await expect.poll(() => fs.existsSync(path.join(bare.downloads, "big")), { intervals: [10] }).toBe(true);
}

async function up(bare: BareBrowser, file: string, verdict: string): Promise<void> {
  await bare.choose("input[type=file][multiple]", file);
  await finished(bare, verdict);
}

test("transfers beside kubectl", async ({ bare, cluster, pod, local }) => {
  test.setTimeout(900_000);
  const size = 512;
  await cluster.exec(`dd if=/dev/urandom of=/tmp/big bs=1M count=${size}`, pod);
  const measure = async (act: () => Promise<void>): Promise<{ speed: number; used: Map<string, number> }> => {
    await cluster.exec("rm -f /tmp/sent", pod);
    fs.rmSync(path.join(bare.downloads, "big"), { force: true });
    const before = processorTimes();
    const speed = size / (await seconds(act));
    return { speed, used: new Map([...processorTimes()].map(([name, ms]) => [name, ms - (before.get(name) ?? 0)])) };
  };
  // This machine's, as most images that are built on a distribution have it.
  const install = ["-i", pod, "--", "sh", "-c", "rm -f /bin/cksum; cat >/bin/cksum; chmod +x /bin/cksum"];
  await kubectl(cluster, install, "/usr/bin/cksum", "r");
  // A browser that has just started is still busy with that.
  await down(bare, "Checked");
  // What the page says of each way to check, and the programs without which the next is used.
  for (const [verdict, tools] of [
    ["cksum", "cksum"],
    ["CRC", "crc32 sha256sum"],
    ["no checksum", ""],
  ] as const) {
    const ways = {
      download: [() => down(bare, verdict), () => kubectl(cluster, [pod, "--", "cat", "/tmp/big"], local, "w")],
      upload: [
        () => up(bare, local, verdict),
        () => kubectl(cluster, ["-i", pod, "--", "sh", "-c", "cat >/tmp/sent"], local, "r"),
      ],
    } as const;
    for (const [way, [porthole, baseline]] of Object.entries(ways)) {
      const [ours, theirs] = [[], []] as [Awaited<ReturnType<typeof measure>>[], Awaited<ReturnType<typeof measure>>[]];
      for (let round = 0; round < ROUNDS; round++) {
        ours.push(await measure(porthole));
        fs.truncateSync(local, way === "download" ? 0 : size * MIB);
        theirs.push(await measure(baseline));
      }
      const [mine, other] = [ours.map((it) => it.speed), theirs.map((it) => it.speed)];
      const ratio = median(mine) / median(other);
      const figures = `${spread(mine, "MiB/s")}, kubectl ${spread(other, "MiB/s")}: ${ratio.toFixed(2)} times`;
      report(`${way} of ${size} MiB, ${verdict}`, figures, { words: "0.9", met: ratio >= 0.9 });
      for (const [side, runs] of Object.entries({ Porthole: ours, kubectl: theirs })) {
        const names = new Set(runs.flatMap((run) => [...run.used.keys()]));
        const each = [...names].map((name) => [name, median(runs.map((run) => run.used.get(name) ?? 0))] as const);
        const shown = each.filter(([, ms]) => ms >= 20).map(([name, ms]) => `${name} ${ms}`);
        report(`  ms of processor time, ${side}`, shown.join(", "));
      }
    }
    await cluster.exec(`cd /bin; rm -f ${tools}`, pod);
  }
});

test("memory over 1 GiB", async ({ bare, cluster, gateway, pod, local }) => {
  test.setTimeout(900_000);
  await cluster.exec("truncate -s 1G /tmp/big", pod);
  fs.truncateSync(local, 1024 * MIB);
  const renderers = descendants(bare.process.child.pid).filter((it) => it.command.includes("--type=renderer"));
  const resident = (pid?: number): number =>
    fs.existsSync(`/proc/${pid}`)
      ? Number(/RssAnon:\s*(\d+)/.exec(fs.readFileSync(`/proc/${pid}/status`, "utf8"))?.[1])
      : 0;
  const sample = (): number[] => [
    resident(gateway.process.child.pid),
    renderers.reduce((sum, it) => sum + resident(it.pid), 0),
  ];
  const acts = { download: () => down(bare, "Checked"), upload: () => up(bare, local, "Checked") };
  for (const [name, act] of Object.entries(acts)) {
    const samples = [sample()];
    const timer = setInterval(() => samples.push(sample()), 100);
    await act().finally(() => clearInterval(timer));
    for (const [column, part] of ["gateway", "page"].entries()) {
      const all = samples.map((it) => Math.round((it[column] ?? NaN) / 1024));
      const [early, late] = [all.slice(0, all.length >> 1), all.slice(all.length >> 1)].map((it) => Math.max(...it));
      report(
        `${name} of 1 GiB, ${part}`,
        `${all[0]} MiB before; peak ${early} in the first half, ${late} in the second`,
      );
    }
  }
});
