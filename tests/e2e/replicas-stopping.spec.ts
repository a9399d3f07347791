// Gateways that drain, die or freeze.

import { expect } from "../support/fixtures.ts";
import { send } from "../support/http.ts";
import { inspect } from "../support/look.ts";
import { choose, expectShells, gone, shellOnEach, split, test } from "../support/replica-shells.ts";

test("a draining replica turns unready, warns, keeps its shells and starts none", async ({
  web,
  page,
  replicas,
  token,
  cluster,
}) => {
  const [first] = replicas.all;
  await replicas.via(web, 0);
  await web.shell(token);
  const pids = [await web.run("echo $$")];
  first.process.child.kill("SIGTERM");
  const warning = /is stopping\. In \d+ min it hangs up an idle shell/;
  await expect(web.pane.locator(".prompt")).toContainText(warning);
  const health = ["/readyz", "/healthz"].map(async (path) => (await send(first, path)).status);
  expect(await Promise.all(health)).toEqual([503, 200]);

  pids.push(await split(web));
  await expect.poll(() => replicas.opened.reduce((sum, count) => sum + count)).toBe(2);
  expect(replicas.opened[0]).toBe(1);
  await replicas.via(web, 1);
  await web.reload();
  await expectShells(web, pids);
  await expect(page.locator(".pane .prompt")).toHaveText([warning]);

  // With its last shell gone, it does not wait out the ten minutes.
  await choose(web, 0);
  await page.keyboard.press("Control+Shift+X");
  expect(await first.process.ended).toBe(0);
  await gone(cluster, pids[0] ?? "");
  expect(await web.run("echo $$")).toBe(pids[1]);
});

test("a lone gateway refuses new shells as it drains, and hangs up when the time is over", async ({
  ui,
  page,
  serve,
  token,
}) => {
  const [patient, brief] = await Promise.all([serve(["--drain=10m"]), serve(["--drain=100ms"])]);
  await ui.at(patient.url).shell(token);
  patient.process.child.kill("SIGTERM");
  await expect(ui.pane.locator(".prompt")).toContainText("is stopping");
  await inspect(page, "a gateway that is stopping");
  await page.keyboard.press("Control+Shift+E");
  await expect(ui.diagnosis).toContainText("The gateway is stopping.");
  expect(await patient.process.stop("SIGINT")).toBe(0);

  await ui.at(brief.url).shell(token);
  expect(await brief.process.stop()).toBe(0);
  await expect(ui.pane.locator(".prompt")).toContainText("The gateway was told to stop.");
});

test("a replica that was shut down while the page was away is not called lost", async ({
  web,
  page,
  replicas,
  token,
}) => {
  await replicas.via(web, 0);
  await web.shell(token);
  const address = page.url();
  await page.goto("about:blank");
  // Only the last has to remember the first.
  for (const { process } of replicas.all.slice(0, 2)) expect(await process.stop("SIGINT")).toBe(0);
  await replicas.via(web, 2);
  await page.goto(address);
  await expect(web.diagnosis).toContainText(/The gateway is stopping\.[^]*was shut down/);
});

test("a killed or frozen replica loses its own shells, and the page says so", async ({
  web,
  page,
  replicas,
  token,
  cluster,
  defer,
}) => {
  const pids = await shellOnEach(web, replicas, token);
  defer(() => cluster.exec(`kill -HUP ${pids[0]} || :`));
  await replicas.all[0].process.stop("SIGKILL");
  const prompts = page.locator(".pane .prompt");
  await expect(prompts).toHaveText([/was lost. The shell is still in the pod, and idle/]);
  await expect(page.getByLabel("Notices")).toContainText(/may still be running: .* has stopped/);
  await expectShells(web, [undefined, pids[1], pids[2]]);

  // Its connections stay open and new ones are accepted, but nothing is answered.
  const frozen = replicas.all[1].process;
  frozen.child.kill("SIGSTOP");
  defer(() => frozen.child.kill("SIGCONT"));
  await expect(page.getByLabel("Notices")).toContainText("does not answer", { timeout: 90_000 });
  await expect(prompts).toHaveCount(2);
  await expectShells(web, [undefined, undefined, pids[2]]);
  await web.button("Sign out").click();
  await expect(page.getByLabel("Notices")).toContainText("could not be told to end your shells");
  await gone(cluster, pids[2] ?? "");
});
