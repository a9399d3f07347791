// The Logs tool, as a user with just deploy/rbac/logs.yaml.

import fs from "node:fs";
import { BUSYBOX, type Cluster, unique } from "../support/cluster.ts";
import { test as base, expect } from "../support/fixtures.ts";
import { inspect } from "../support/look.ts";
import { type Defer, Wire } from "../support/network.ts";
import { PRINTER, download, logLines, print, scripted, toolLink, transfers } from "../support/operations.ts";
import { idlePod, idleWorkload, replicaOf } from "../support/pods.ts";

const test = base.extend<object, { reader: string }>({
  reader: [async ({ cluster }, use) => use((await cluster.userWith("logs")).token), { scope: "worker" }],
});

const numbers = (from: number, to: number): string[] => Array.from({ length: to - from + 1 }, (_, i) => `${from + i}`);

/** A pod that is never restarted. */
async function runOnce(cluster: Cluster, defer: Defer, spec: object): Promise<string> {
  const name = unique("pod");
  await cluster.apply({ apiVersion: "v1", kind: "Pod", metadata: { name }, spec: { ...spec, restartPolicy: "Never" } });
  defer(() => cluster.kubectl(["delete", "pod", name, "--wait=false"]));
  return name;
}

test("odd output is readable text, and a Forbidden line is explained @main", async ({ ui, cluster, reader }) => {
  const denial = String.raw`pods is forbidden: User \"ann\" cannot list resource \"pods\" in API group \"\" in the namespace \"shop\"`;
  const pod = await scripted(
    cluster,
    String.raw`printf '\033[31mred\033[m plain\n10%%\r100%%\nbad \377 byte\n<script>throw 1</script>\n'
    head -c 1048576 /dev/zero | tr '\0' x; echo
    echo '{"level":"error","msg":"${denial}","try":2}'`,
  );
  await ui.signIn(reader, toolLink(ui, "logs", pod));
  const lines = logLines(ui);
  await expect(lines).toHaveText([
    "red plain",
    "100%",
    "bad � byte",
    "<script>throw 1</script>",
    /^x{16000,} … and 10\d{5} more bytes/,
    /^ERROR pods is forbidden: User "ann" .* try=2/,
  ]);
  await expect(lines.first().locator(".c1")).toHaveText("red");
  await ui.button("Explain").click();
  await expect(ui.page.getByRole("dialog")).toContainText("namespace: shop");
  await ui.page.keyboard.press("Escape");

  const fits = (): Promise<boolean> => ui.page.getByRole("log").evaluate((it) => it.scrollWidth <= it.clientWidth);
  expect(await fits()).toBe(true);
  await ui.page.getByLabel("Wrap").uncheck();
  await expect.poll(fits).toBe(false);
  await ui.page.getByLabel("Times").check();
  await ui.page.getByLabel("Readable JSON").uncheck();
  await expect(lines.last()).toHaveText(/^\d{4}-\d\d-\d\dT[\d:.]+Z \{"level"/);

  const saved = await download(ui, "Download the log");
  expect(saved.suggestedFilename()).toBe(`${pod}.log`);
  expect(fs.readFileSync(await saved.path(), "latin1").includes(`${"x".repeat(1048576)}\n`)).toBe(true);
  await expect(transfers(ui)).toContainText("Complete");
});

test("tail, since, scrolling, search and filter", async ({ ui, cluster, reader }) => {
  const pod = await scripted(cluster, "seq 2000 >/tmp/lines; cat /tmp/lines");
  await ui.signIn(reader, toolLink(ui, "logs", pod));
  const [lines, head] = [logLines(ui), ui.page.locator(".logs .pane-head")];
  await expect(lines.last()).toHaveText("2000");
  const asked = ui.page.getByLabel("Last", { exact: true });
  await asked.selectOption("100 lines");
  await expect(lines).toHaveText(numbers(1901, 2000));
  await ui.page.getByLabel("Search the log").fill("777");
  await ui.button("Search all lines").click();
  await expect(ui.page.getByText("2 found")).toBeVisible();
  await ui.page.getByLabel("Search the log").fill("");
  await ui.page.getByLabel("Since").selectOption("1 h ago");
  await expect(head).toContainText("2000 lines");
  await expect(lines.last()).toBeInViewport();

  await ui.page.getByRole("log").hover();
  await expect(async () => {
    await ui.page.mouse.wheel(0, -1500);
    expect(Number(await lines.first().textContent())).toBeLessThan(1500);
  }).toPass({ intervals: [50] });
  await ui.button("Go to the oldest line").click();
  await expect(lines.getByText("1", { exact: true })).toBeInViewport();

  await ui.page.getByLabel("Search the log").fill("777");
  await ui.page.keyboard.press("Enter");
  await expect(ui.page.locator(".log-line.current")).toHaveText("1777");
  await ui.page.keyboard.press("Enter");
  await expect(ui.page.locator(".log-line.current")).toHaveText("777");
  await expect(ui.page.locator(".log-line.current mark")).toBeInViewport();
  await ui.page.getByLabel("Only matches").check();
  await expect(lines).toHaveText(["777", "1777"]);
  await ui.page.getByLabel("Search the log").fill("");
  await ui.page.getByLabel("Follow").uncheck();
  await expect(head).toContainText("End of the log");
});

test("all containers, levels, exclusion, an expression and a range, in one link @main", async ({
  ui,
  page,
  cluster,
  reader,
  defer,
}) => {
  const container = (name: string, script: string): object => ({ name, image: BUSYBOX, command: ["sh", "-c", script] });
  const app = `echo GET /healthz; echo GET /pay 503; sleep 3; echo '{"level":"error","msg":"lost"}'; sleep 86400`;
  const pod = await runOnce(cluster, defer, {
    initContainers: [container("prepare", "echo WARN migrating")],
    containers: [container("app", app)],
  });
  await ui.signIn(reader, toolLink(ui, "logs", pod));
  const output = logLines(ui).and(page.locator(":not(.note)"));
  await expect(output.last()).toHaveText("ERROR lost", { timeout: 120_000 });
  await page.getByLabel("Container").selectOption("All containers");
  await page.getByLabel("Exclude lines").fill("health|^$");
  await page.getByLabel("Regex").check();
  await expect(output).toHaveText(["prepare WARN migrating", "app GET /pay 503", "app ERROR lost"]);
  await page.getByRole("log").press("/");
  await page.keyboard.type(String.raw`5\d\d(`);
  await expect(page.getByText("Search is not used")).toBeVisible();
  await page.keyboard.press("Backspace");
  await expect(page.locator(".log-line mark")).toHaveText("503");
  await page.getByLabel("Level").selectOption("Warnings and errors");
  await page.reload();
  await expect(output).toHaveText(["prepare WARN migrating", "app ERROR lost"]);
  await expect(page.getByLabel("Exclude lines")).toHaveValue("health|^$");
  await expect(page.getByText("Exclude", { exact: true })).toBeVisible();
  const saved = await download(ui, "Download the log");
  expect(fs.readFileSync(await saved.path(), "utf8")).toContain(`==> ${pod}/prepare <==`);

  const bars = page.getByRole("slider", { name: "Lines and errors" });
  await bars.locator("span").last().click();
  await expect(page.locator(".log-line.current")).toHaveText("app ERROR lost");
  await bars.press("Home");
  await bars.press("Enter");
  await expect(page).toHaveURL(/from=.*until=/);
  await page.getByLabel("Level").selectOption("All");
  await page.reload();
  await expect(page.getByText("End of the range")).toBeVisible();
  await expect(output.first()).toHaveText("prepare WARN migrating");
  await expect(page.getByRole("log")).not.toContainText("lost");
  const part = fs.readFileSync(await (await download(ui, "Download the log")).path(), "utf8");
  expect(part).toMatch(/^(?![^]*lost)[^]*WARN migrating/);
  await ui.goTo("times", "Times");
  await expect(page).toHaveURL(/times=yes/);
  await inspect(page, "a range of a log");
  await page.getByLabel("From").fill("2999-01-01T00:00");
  await page.getByLabel("Until").fill("2999-01-02T00:00");
  await page.keyboard.press("Enter");
  await expect(page).toHaveURL(/from=2999.*until=2999/);
  await expect(page.getByText("The node has no lines of that time.")).toBeVisible();
});

test("a change of size keeps a followed log at its end", async ({ ui, cluster, reader }) => {
  const pod = await scripted(cluster, `for n in $(seq 100); do echo $(seq 40) $n; done; ${PRINTER}`);
  await ui.signIn(reader, toolLink(ui, "logs", pod));
  const last = logLines(ui).last();
  await expect(last).toHaveText(/ 100$/);
  for (const width of [360, 1200, 500]) {
    await ui.page.setViewportSize({ width, height: 740 });
    await expect(last).toBeInViewport();
  }
  // As in a drag: growing scrolls the view, and it has shrunk again before the page hears of that.
  await ui.page.getByRole("log").evaluate(async (it) => {
    const scrolled = new Promise((done) => it.getRootNode().addEventListener("scroll", done, { capture: true }));
    it.style.width = "2000px";
    await scrolled;
    it.style.width = "300px";
  });
  await print(cluster, pod, "echo more");
  await expect(last).toHaveText("more");
  await expect(last).toBeInViewport();

  await ui.page.getByRole("log").hover();
  await ui.page.mouse.wheel(0, -300);
  await expect(ui.button("Back to the end")).toBeVisible();
});

// A kubelet sends each line by itself, which takes a slow one minutes, and only the page is on trial.
test("old lines are dropped and counted @sandbox", async ({ ui, cluster, reader }) => {
  const pod = await scripted(cluster, `echo 1; ${PRINTER}`);
  await ui.signIn(reader, toolLink(ui, "logs", pod));
  await expect(logLines(ui)).toHaveText(["1"]);
  await print(cluster, pod, "seq 2 50500 >/tmp/lines; cat /tmp/lines");
  await expect(ui.page.locator(".logs .pane-head")).toContainText("500 older dropped");
  await expect(logLines(ui).last()).toHaveText("50500");
  await expect(logLines(ui).last()).toBeInViewport();
});

test("the page's connection drops: none lost or doubled", async ({ ui, cluster, gateway, reader, defer }) => {
  const [pod, wire] = await Promise.all([scripted(cluster, `seq 50; ${PRINTER}`), Wire.to(gateway.port, defer)]);
  await ui.at(wire.url).signIn(reader, toolLink(ui, "logs", pod));
  await expect(logLines(ui)).toHaveText(numbers(1, 50));
  wire.down();
  await expect(ui.page.getByText("Reconnecting", { exact: true })).toBeVisible();
  await print(cluster, pod, "seq 51 100");
  wire.restore();
  await expect(logLines(ui)).toHaveText(numbers(1, 100));
});

test("the node's stream drops, then its log rotates @sandbox", async ({ ui, cluster, reader, defer }) => {
  const pod = await scripted(cluster, `seq 50; ${PRINTER}`);
  await ui.signIn(reader, toolLink(ui, "logs", pod));
  const output = logLines(ui).and(ui.page.locator(":not(.note)"));
  await expect(output).toHaveText(numbers(1, 50));
  defer(() => cluster.fault("none"));
  await cluster.fault("drop");
  await print(cluster, pod, "seq 51 100");
  await expect(output).toHaveText(numbers(1, 100));
  await expect(ui.page.getByText("may be missing")).toHaveCount(0);

  await cluster.fault("rotate");
  await print(cluster, pod, "echo 101");
  await expect(output).toHaveText(numbers(1, 101));
  await expect(logLines(ui).nth(-2)).toContainText("rotated the log, so lines may be missing");

  await cluster.fault("unauthorized");
  await ui.page.getByLabel("Follow").uncheck();
  await expect(ui.diagnosis.locator(".broken")).toContainText("Kubelet");
  await expect(output).toHaveText(numbers(1, 101));
  await expect(ui.button("Sign out")).toBeVisible();
});

test("a restart is followed, and the previous log offered", async ({ ui, cluster, reader }) => {
  const pod = await scripted(cluster, `echo started; ${PRINTER}`);
  await ui.signIn(reader, toolLink(ui, "logs", pod));
  await ui.page.getByLabel("Previous").check();
  await expect(ui.diagnosis).toHaveAttribute("data-code", "no-previous-logs");
  await ui.page.getByLabel("Previous").uncheck();
  await expect(logLines(ui)).toHaveText(["started"]);
  // The exec may be killed with its container, so its outcome says nothing.
  await print(cluster, pod, "printf 'last words'; exit 3").catch(() => undefined);
  await expect(logLines(ui).and(ui.page.locator(":not(.note)"))).toHaveText(["started", "last words", "started"]);
  await ui.button("Show the previous log").click();
  await expect(logLines(ui)).toHaveText(["started", "last words"]);
  await ui.page.getByLabel("Previous").uncheck();
  await download(ui, "Download the log");
  await expect(transfers(ui)).toContainText(`It lacks lines that this tab shows, of ${pod}.`);
});

test("a log whose last line is long is whole, with or without its newline", async ({ ui, cluster, reader, defer }) => {
  const long = String.raw`for n in 1 2; do head -c 40000 /dev/zero | tr '\0' x; sleep 0.2; done`;
  await ui.signIn(reader);
  for (const end of ["echo", "true"]) {
    const containers = [{ name: "app", image: BUSYBOX, command: ["sh", "-c", `${long}; ${end}`] }];
    const name = await runOnce(cluster, defer, { containers });
    await ui.page.goto(ui.url + toolLink(ui, "logs", name));
    const log = ui.page.getByRole("region", { name });
    await expect(log).toContainText("It will not run again.");
    const saved = await download(ui, "Download the log");
    expect(fs.readFileSync(await saved.path(), "utf8")).toContain("x".repeat(80000));
    await expect(log).toContainText("Complete");
  }
});

test("a stopped container's log that is cut is not called whole @sandbox", async ({ ui, cluster, reader, defer }) => {
  const name = await runOnce(cluster, defer, {
    containers: [{ name: "app", image: BUSYBOX, command: ["seq", "100"] }],
  });
  await cluster.kubectl(["wait", `pod/${name}`, "--for=jsonpath={.status.phase}=Succeeded"]);
  defer(() => cluster.fault("none"));
  await cluster.fault("short-logs");
  await ui.signIn(reader, toolLink(ui, "logs", name));
  await expect(logLines(ui).last()).toHaveText(/^Trying again: .*the log ended before its last line/);
  await cluster.fault("none");
  await expect(logLines(ui).last()).toHaveText("It will not run again.");
  await expect(logLines(ui).and(ui.page.locator(":not(.note)"))).toHaveText(numbers(1, 100));
});

test("a pod that failed before its container started is not waited for", async ({ ui, cluster, reader, defer }) => {
  const failing = (name: string): object[] => [{ name, image: BUSYBOX, command: ["false"] }];
  const name = await runOnce(cluster, defer, { initContainers: failing("first"), containers: failing("app") });
  await ui.signIn(reader, toolLink(ui, "logs", name));
  await expect(logLines(ui).last()).toHaveText("It has no log, and will not run again.");
});

test("a silent node is noticed, and does not block a download @sandbox", async ({ ui, cluster, reader, defer }) => {
  const labels = { app: unique("app") };
  const pod = await scripted(cluster, "echo first", { labels });
  await ui.signIn(reader, toolLink(ui, "logs", `app=${labels.app}`));
  await expect(logLines(ui)).toHaveText([`${pod} first`]);
  defer(() => cluster.fault("none"));
  // The open stream stays, as it does when a node hangs.
  await cluster.fault("unreachable");
  await expect(logLines(ui).last()).toHaveText(/Trying again: .*connection refused/);
  const saved = await download(ui, "Download the log");
  expect(fs.readFileSync(await saved.path(), "utf8")).toMatch(new RegExp(`^==> ${pod}: .*connection refused <==\n$`));
  await expect(transfers(ui)).toContainText("No log from 1 of 1 pods");
  await cluster.fault("none");
  await expect(logLines(ui).last()).toHaveText(`${pod} Connected again.`);
});

test("a deleted pod's lines outlast a change of the controls, and can be copied", async ({ ui, cluster, reader }) => {
  const pod = await scripted(cluster, "seq 900");
  await ui.signIn(reader, toolLink(ui, "logs", pod));
  await expect(logLines(ui).last()).toHaveText("900");
  await cluster.kubectl(["delete", "pod", pod]);
  await expect(ui.page.locator(".logs .pane-head")).toContainText("End of the log");
  await ui.page.getByLabel("Readable JSON").uncheck();
  await ui.page.getByLabel("Last", { exact: true }).selectOption("100 lines");
  await expect(ui.diagnosis).toHaveAttribute("data-code", "pod-not-found");
  await ui.page.getByLabel("Last", { exact: true }).selectOption("All lines");
  await inspect(ui.page, "the log of a deleted pod");
  await ui.button("Copy lines").click();
  const copied = await ui.clipboard();
  expect(copied.split("\n").slice(0, 900)).toEqual(numbers(1, 900));
});

test("a pod with no node is waited for", async ({ ui, cluster, reader }) => {
  const name = unique("pod");
  const containers = [{ name: "app", image: BUSYBOX, command: ["echo", "at last"] }];
  const spec = { containers, restartPolicy: "Never", schedulerName: "none", nodeSelector: { no: "node" } };
  await cluster.apply({ apiVersion: "v1", kind: "Pod", metadata: { name }, spec });
  await ui.signIn(reader, toolLink(ui, "logs", name));
  await expect(logLines(ui)).toHaveText(["Waiting: the pod has no node yet."]);
  await cluster.kubectl(["delete", "pod", name, "--wait=false"]);
  await expect(logLines(ui).last()).toHaveText("The pod was deleted.");
});

test("a pod that its node does not know yet is waited for @sandbox", async ({ ui, cluster, reader, defer }) => {
  const labels = { app: unique("app") };
  const pod = await scripted(cluster, "echo at last", { labels });
  await ui.signIn(reader);
  defer(() => cluster.fault("none"));
  await cluster.fault("unknown-pod");
  await expect(cluster.kubectl(["logs", pod])).rejects.toThrow(`requested resource ( pods/log ${pod})`);
  await ui.page.goto(ui.url + toolLink(ui, "logs", `app=${labels.app}`));
  const saved = await download(ui, "Download the log");
  expect(fs.readFileSync(await saved.path(), "utf8")).toBe(`==> ${pod} has no such log <==\n`);

  await ui.page.goto(ui.url + toolLink(ui, "logs", pod));
  const waiting = "Waiting: the node does not know the pod yet.";
  await expect(logLines(ui)).toHaveText([waiting]);
  await cluster.fault("none");
  await expect(logLines(ui)).toHaveText([waiting, "at last"]);
});

test("a workload is merged by time, and its new pods are picked up", async ({ ui, cluster, reader }) => {
  const labels = { app: unique("app") };
  const [a, b] = await Promise.all([scripted(cluster, PRINTER, { labels }), scripted(cluster, PRINTER, { labels })]);
  for (const [index, pod] of [a, b, a, b].entries()) {
    await print(cluster, pod, `echo line${index}`);
    await expect.poll(() => cluster.kubectl(["logs", pod])).toContain(`line${index}`);
  }
  await ui.signIn(reader, toolLink(ui, "logs", `app=${labels.app}`));
  await expect(logLines(ui)).toHaveText([`${a} line0`, `${b} line1`, `${a} line2`, `${b} line3`]);
  const late = await scripted(cluster, "echo hello", { labels });
  await expect(logLines(ui).filter({ hasText: "hello" })).toHaveText([`${late} hello`]);
  const saved = fs.readFileSync(await (await download(ui, "Download the log")).path(), "utf8");
  expect(saved).toMatch(new RegExp(`==> ${a} <==\\n\\S+ line0\\n\\S+ line2\\n`));
});

test("a workload's pods are its own, through a rollout, and no line is lost", async ({ ui, cluster, reader }) => {
  const app = unique("web");
  const replica = (owner: string, words: string, labels: object) =>
    scripted(cluster, `echo '{"msg":"${words}"}'`, replicaOf(owner, { app, ...labels }));
  const [old] = await Promise.all([
    replica(app, "one", { commit: "1" }),
    replica(`${app}-canary`, "canary", { commit: "1", track: "canary" }),
  ]);
  await ui.signIn(reader, toolLink(ui, "logs", `deployment/${app}`));
  const output = logLines(ui).and(ui.page.locator(":not(.note)"));
  await expect(output).toHaveText([`${old} one`]);
  const next = await replica(app, "two", { commit: "2" });
  await cluster.kubectl(["delete", "pod", old]);
  await expect(output).toHaveText([`${old} one`, `${next} two`]);

  await ui.page.getByLabel("Readable JSON").uncheck();
  await ui.page.getByLabel("Last", { exact: true }).selectOption("100 lines");
  await ui.page.getByLabel("Since").selectOption("1 h ago");
  await expect(ui.page.locator(".logs .pane-head .state")).toHaveText("Following");
  await download(ui, "Download the log");
  await expect(transfers(ui)).toContainText(`It lacks lines that this tab shows, of ${old}.`);
  await expect(output).toHaveText([`${old} {"msg":"one"}`, `${next} {"msg":"two"}`]);
});

test("a pod that goes while the page is not connected is named", async ({ ui, cluster, gateway, reader, defer }) => {
  const app = unique("web");
  const [pod, wire] = await Promise.all([
    scripted(cluster, "echo one", replicaOf(app, {})),
    Wire.to(gateway.port, defer),
  ]);
  await ui.at(wire.url).signIn(reader, toolLink(ui, "logs", `deployment/${app}`));
  await expect(logLines(ui)).toHaveText([`${pod} one`]);
  wire.down();
  await expect(ui.page.getByText("Reconnecting", { exact: true })).toBeVisible();
  await cluster.kubectl(["delete", "pod", pod, "--force"]);
  wire.restore();
  await expect(logLines(ui).filter({ hasText: "Its last lines may be missing." })).toContainText([pod]);
});

test("a workload's pod that lives for a second is followed", async ({ ui, cluster, reader }) => {
  const app = unique("job");
  await ui.signIn(reader, toolLink(ui, "logs", `deployment/${app}`));
  await expect(logLines(ui)).toHaveText(["Waiting: no pod matches yet."]);
  const pod = await scripted(cluster, "echo brief", replicaOf(app, {}));
  await cluster.exec("sleep 1", pod);
  await cluster.kubectl(["delete", "pod", pod, "--force"]);
  await expect(logLines(ui).filter({ hasText: "brief" })).toHaveCount(1);
});

test("under a workload, a kubelet's refusal is diagnosed @sandbox", async ({ ui, cluster, reader, defer }) => {
  const app = unique("web");
  await scripted(cluster, "echo at last", replicaOf(app, {}));
  defer(() => cluster.fault("none"));
  await cluster.fault("unauthorized");
  await ui.signIn(reader, toolLink(ui, "logs", `deployment/${app}`));
  const state = ui.page.locator(".logs .pane-head .state");
  await expect(ui.diagnosis.locator(".broken")).toContainText("Kubelet");
  await expect(state).toHaveText("Trying again");
  await cluster.fault("none");
  await expect(state).toHaveText("Following");
  await expect(ui.diagnosis).toHaveCount(0);
});

test("nothing that a pod wrote is hidden", async ({ ui, cluster, reader }) => {
  const script = String.raw`printf '{"msg":"Échec","msg":"x","level":50}\nGET /a 500\rhidden\na\033Pb\n10%%\r100%%\n'`;
  await ui.signIn(reader, toolLink(ui, "logs", await scripted(cluster, script)));
  await expect(logLines(ui)).toHaveText(["ERROR Échec msg=x", "GET /a 500␍hidden", "a␛Pb", "100%"]);
  await expect(logLines(ui).last()).toHaveClass(/folded/);
  for (const [query, marked] of [
    ["échec", "Échec"],
    ['"level":50', '"level":50'],
    ["10%", "10%"],
  ] as const) {
    await ui.page.getByLabel("Search the log").fill(query);
    await expect(logLines(ui).locator("mark")).toHaveText([marked]);
  }
});

test("a workload of a hundred large pods is whole", async ({ ui, cluster, reader, defer }) => {
  await ui.signIn(reader, toolLink(ui, "logs", await idleWorkload(cluster, defer, 100, 50_000)));
  await expect(logLines(ui)).toHaveText(Array(100).fill(/^app-\S+ Waiting: the pod has no node yet\.$/));
});

test("a new pod is not taken for the old one of its name", async ({ ui, cluster, reader, serve, defer }) => {
  const [gateway, name] = [await serve([]), unique("pod")];
  await cluster.apply(idlePod(name));
  defer(() => cluster.kubectl(["delete", "pod", name]));
  await ui.at(gateway.url).signIn(reader, toolLink(ui, "logs", name));
  await expect(logLines(ui)).toHaveText(["Waiting: the pod has no node yet."]);
  // So that it cannot look while there is no pod.
  gateway.process.child.kill("SIGSTOP");
  try {
    await cluster.kubectl(["delete", "pod", name]);
    await cluster.apply(idlePod(name));
  } finally {
    gateway.process.child.kill("SIGCONT");
  }
  await expect(logLines(ui).last()).toHaveText("The pod was replaced by one of the same name.");
});

test("twenty streams share one socket, and leave HTTP free", async ({ ui, cluster, reader }) => {
  const labels = { app: unique("app") };
  const pod = await scripted(cluster, `echo first; ${PRINTER}`, { labels });
  let sockets = 0;
  ui.page.on("websocket", (socket) => (sockets += Number(socket.url().endsWith("/api/operations"))));
  await ui.signIn(reader);
  for (let index = 0; index < 20; index++) {
    const link = toolLink(ui, "logs", `app=${labels.app},tab!=${index}`);
    await ui.page.evaluate((link) => (location.hash = link), link);
    await expect(ui.page.locator(".logs")).toHaveCount(index + 1);
  }
  await print(cluster, pod, "echo second");
  await expect(ui.page.locator(".logs .pane-head").filter({ hasText: "2 lines" })).toHaveCount(20);
  expect(await ui.page.evaluate(async () => (await fetch("healthz")).status)).toBe(200);
  expect(sockets).toBe(1);
});

test("a quiet log stops once its right is withdrawn", async ({ ui, cluster }) => {
  const [{ name, token }, pod] = [await cluster.userWith("logs"), await scripted(cluster, `echo 1; ${PRINTER}`)];
  await ui.signIn(token, toolLink(ui, "logs", pod));
  await expect(logLines(ui)).toHaveText(["1"]);
  await cluster.kubectl(["delete", "rolebinding", `${name}-porthole-logs`]);
  await expect(ui.page.getByRole("heading", { name: "is denied get on pods/log" })).toBeVisible({ timeout: 60_000 });
  await expect(logLines(ui).first()).toHaveText("1");
});

test("without the right, the reason and the rule are shown", async ({ ui, token }) => {
  await ui.signIn(token, toolLink(ui, "logs", "test-pod"));
  await expect(ui.diagnosis).toHaveAttribute("data-code", "rbac-denied");
  await expect(ui.diagnosis).toContainText("pods/log");
  await ui.page.goto(ui.url + toolLink(ui, "logs", "app in (("));
  await expect(ui.diagnosis).toContainText("unable to parse");
});
