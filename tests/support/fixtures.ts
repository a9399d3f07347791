// What every end-to-end test can ask for.

import { type Page, test as base, expect } from "@playwright/test";
import { Cluster } from "./cluster.ts";
import { Console } from "./console.ts";
import { Gateway } from "./gateway.ts";
import type { Defer } from "./network.ts";

/** What a project in playwright.config.ts may set. */
export interface Options {
  /** The release of the sandbox's API server, if not its default. */
  kubernetes: string | undefined;
}

interface PerWorker extends Options {
  cluster: Cluster;
  /** A gateway on the cluster, with default settings. */
  gateway: Gateway;
  /** The token of test-sa, who may only list pods and exec in one namespace. */
  token: string;
}

interface PerTest {
  /** The console on `gateway`. */
  ui: Console;
  /** The console in another browser profile. */
  colleague: Console;
  /** Starts another gateway on the cluster, which ends with the test. */
  serve: (flags?: string[], env?: NodeJS.ProcessEnv, cwd?: string) => Promise<Gateway>;
  defer: Defer;
  /** Deletes the test's pods when it ends. Every test has it. */
  tidy: void;
}

/** Fails the test if the page throws, breaks its CSP, or reaches beyond this machine. */
async function watched(page: Page, use: () => Promise<void>): Promise<void> {
  const problems: string[] = [];
  page.on("pageerror", (error) => problems.push(`${error.stack}`));
  page.on("console", (message) => /Content.Security.Policy/.test(message.text()) && problems.push(message.text()));
  page.on("request", (request) => {
    const { hostname } = new URL(request.url());
    if (!/^(127\.0\.0\.\d+|(.+\.)?localhost|.+\.test|)$/.test(hostname)) problems.push(`a request to ${hostname}`);
  });
  await use();
  expect(problems).toEqual([]);
}

/** Fails if the log holds a JWT or a handle, as it is or as it travels in the subprotocol. */
async function stopClean(gateway: Gateway): Promise<void> {
  await gateway.process.stop();
  expect(gateway.log).not.toMatch(/eyJhbGci|ZXlKaGJH|porthole-handle|cG9ydGhvbGUtaGFuZGxl|panicked/);
}

export const test = base.extend<PerTest, PerWorker>({
  kubernetes: [undefined, { scope: "worker", option: true }],
  cluster: [
    async ({ kubernetes }, use) => {
      const cluster = await Cluster.start(kubernetes ? ["--kubernetes-version", kubernetes] : []);
      await use(cluster);
      await cluster.stop();
    },
    { scope: "worker", timeout: 180_000 },
  ],
  gateway: [
    async ({ cluster }, use) => {
      // Tests leave their shells behind, and all are the same user's.
      const gateway = await Gateway.start(["--kubeconfig", cluster.kubeconfig, "--max-sessions-per-user=500"]);
      await use(gateway);
      await stopClean(gateway);
    },
    { scope: "worker" },
  ],
  token: [async ({ cluster }, use) => use(await cluster.token("test-sa", "--duration=8h")), { scope: "worker" }],
  ui: ({ page, gateway, cluster }, use) => watched(page, () => use(new Console(page, gateway.url, cluster.name))),
  colleague: async ({ browser, gateway, cluster }, use) => {
    const page = await browser.newPage();
    await watched(page, () => use(new Console(page, gateway.url, cluster.name)));
    await page.close();
  },
  defer: async ({}, use) => {
    const acts: (() => unknown)[] = [];
    await use((act) => acts.unshift(act));
    for (const act of acts) await act();
  },
  // Left behind, they would push test-pod off the drawn part of a later test's pod list.
  tidy: [({}, use) => use().then(Cluster.deletePods), { auto: true }],
  serve: async ({ cluster, defer }, use) => {
    await use(async (flags = [], env = {}, cwd) => {
      const usual = { PORTHOLE_KUBECONFIG: cluster.kubeconfig, XDG_STATE_HOME: base.info().outputPath("state") };
      const gateway = await Gateway.start(flags, { ...usual, ...env }, cwd);
      defer(() => stopClean(gateway));
      return gateway;
    });
  },
});

export { expect };
