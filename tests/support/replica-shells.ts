// A page with shells on several replicas.

import type { Cluster } from "./cluster.ts";
import type { Console } from "./console.ts";
import { Replicas } from "./replicas.ts";
import { test as base, expect } from "./sign-in/fixtures.ts";

export const test = base.extend<{ replicas: Replicas; web: Console }>({
  replicas: async ({ serve, defer }, use) => {
    const replicas = await Replicas.start((flags) => serve([...flags, "--drain=10m"]), defer);
    // SIGINT stops a gateway with no drain.
    defer(() => Promise.all(replicas.all.map(({ process }) => process.stop("SIGINT"))));
    await use(replicas);
  },
  web: ({ ui, replicas }, use) => use(ui.at(replicas.url)),
});

/** Waits until the pod has none of these processes. */
export function gone(cluster: Cluster, ...pids: string[]): Promise<void> {
  return expect.poll(() => cluster.exec(`for pid in ${pids.join(" ")}; do ls -d /proc/$pid; done; :`)).toBe("");
}

/** Opens a shell beside the current one, and gives its process. */
export async function split(ui: Console): Promise<string> {
  const panes = await ui.page.locator(".pane").count();
  await ui.page.keyboard.press("Control+Shift+E");
  await expect(ui.page.locator(".pane")).toHaveCount(panes + 1);
  await ui.prompt();
  return ui.run("echo $$");
}

/** Gives the keyboard to a terminal, counting from the left. */
export async function choose(ui: Console, index: number): Promise<void> {
  const pane = ui.page.locator(".pane").nth(index);
  await pane.locator(".widget").click();
  await expect(pane).toHaveClass(/current/);
}

/** Leaves a page with one shell on each replica, in their order, and gives their processes. */
export async function shellOnEach(ui: Console, replicas: Replicas, token: string): Promise<string[]> {
  await ui.page.setViewportSize({ width: 1500, height: 600 });
  await replicas.via(ui, 0);
  await ui.shell(token);
  const pids = [await ui.run("echo $$")];
  for (const index of [1, 2]) {
    await replicas.via(ui, index);
    await ui.reload();
    await expect(ui.page.locator(".pane-head .state")).toHaveText(pids.map(() => "Connected"));
    if (index > 1) await choose(ui, index - 1);
    pids.push(await split(ui));
  }
  await expect.poll(() => replicas.opened).toEqual([1, 1, 1]);
  return pids;
}

export async function expectShells(ui: Console, pids: (string | undefined)[]): Promise<void> {
  for (const [index, pid] of pids.entries()) {
    if (!pid) continue;
    await choose(ui, index);
    await expect(ui.status).toHaveText("Connected");
    await ui.prompt();
    expect(await ui.run("echo $$")).toBe(pid);
  }
}
