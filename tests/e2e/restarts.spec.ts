// The API server, the node and the gateway, each restarted under a console that is hard at work.

import fs from "node:fs";
import type http from "node:http";
import https from "node:https";
import tls from "node:tls";
import type { Download } from "@playwright/test";
import { Cluster, NAMESPACE } from "../support/cluster.ts";
import type { Console } from "../support/console.ts";
import { test as base, expect } from "../support/fixtures.ts";
import type { Gateway } from "../support/gateway.ts";
import { entry } from "../support/http.ts";
import { type Defer, Wire, certificate, kubeconfig } from "../support/network.ts";
import { PRINTER, browse, download, logLines, print, scripted, toolLink, transfers } from "../support/operations.ts";
import { listen } from "../support/programs.ts";

/** Three browser tabs at work on one pod. */
interface Load {
  pod: string;
  /** A shell that is being typed in, beside one that floods. */
  shells: Console;
  /** The flooding shell's process. */
  pid: string;
  logs: Console;
  files: Console;
  /** A download that is held midway. */
  transfer: Download;
  wire: Wire;
  gateway: Gateway;
  /** Starts another gateway in place of the first. */
  replace: () => Promise<Gateway>;
}

/** The cluster that fails. Other tests never meet it. */
let shaky: Cluster;
let user: string;

const test = base.extend<{ load: Load }>({
  load: async ({ ui, cluster, serve, defer }, use) => {
    const config = kubeconfig({ shaky: entry(shaky), steady: entry(cluster) });
    // Tokens and rights are checked all through the outage.
    const start = (): Promise<Gateway> => serve(["--kubeconfig", config, "--session-recheck=200ms"]);
    const script = `truncate -s 500M /tmp/big; echo small >/tmp/small; echo before; ${PRINTER}`;
    const [gateway, pod] = await Promise.all([start(), scripted(shaky, script)]);
    defer(() => shaky.fault("none"));
    const wire = await Wire.to(gateway.port, defer);
    const shells = ui.at(wire.url, "shaky");
    await shells.shell(user, pod);
    const logs = await shells.newTab(toolLink(shells, "logs", pod));
    const files = await shells.newTab(toolLink(shells, "files", pod));
    await expect(logLines(logs)).toHaveText(["before"]);
    await browse(files, "/tmp");
    wire.hold();
    const transfer = await download(files, "Download big");
    const pid = await shells.run("echo $$");
    await shells.enter("while seq 500 | cat; do sleep 0.2; done");
    await shells.page.keyboard.press("Control+Shift+E");
    await expect(shells.page.locator(".pane")).toHaveCount(2);
    await shells.prompt();
    await shells.page.keyboard.type("echo half a li");
    await shells.shows(/half a li$/);

    const replace = async (): Promise<Gateway> => {
      const next = await start();
      wire.port = next.port;
      wire.restore();
      return next;
    };
    await use({ pod, shells, pid, logs, files, transfer, wire, gateway, replace });
  },
});

test.beforeAll(async () => {
  shaky = await Cluster.start();
  user = (await shaky.userWith("shell", "logs")).token;
});
test.afterAll(() => shaky.stop());

/** Both shells have ended, and say why. */
async function expectShellsEnded({ shells }: Load, why: RegExp): Promise<void> {
  await expect(shells.page.locator(".pane .prompt")).toHaveText([/connection.*lost|told to stop/, why]);
  const lost = /Disconnected|Cut off/;
  await expect(shells.page.locator(".pane-head .state")).toHaveText([lost, lost]);
}

/** The download waits until a gateway says that it is over. */
async function expectDownloadFailed({ files, transfer }: Load): Promise<void> {
  await expect(transfers(files)).toContainText("Not transferred");
  expect(await transfer.failure()).not.toBeNull();
}

async function expectEnded(load: Load, why: RegExp): Promise<void> {
  load.wire.release();
  await expectShellsEnded(load, why);
  await expectDownloadFailed(load);
}

/** With no reload and no new token, the log goes on where it stopped, and shells and downloads work. */
async function expectRecovered({ pod, shells, logs, files }: Load): Promise<void> {
  await print(shaky, pod, "echo after");
  await expect(logLines(logs).and(logs.page.locator(":not(.note)"))).toHaveText(["before", "after"]);
  await shells.pane.getByRole("button", { name: "New shell" }).click();
  await expect(shells.status).toHaveText("Connected");
  await shells.prompt();
  expect(await shells.run("hostname")).toBe(pod);
  expect(fs.readFileSync(await (await download(files, "Download small")).path(), "utf8")).toBe("small\n");
  for (const { page } of [shells, logs, files]) await expect(page.locator("header").getByRole("alert")).toHaveCount(0);
}

/** The flooding shell runs on, and its pane says so and can end it. */
async function expectCutOff({ pod, pid, shells }: Load): Promise<void> {
  const prompt = shells.page.locator(".pane .prompt").first();
  await expect(prompt).toContainText("will stall");
  expect(await shaky.hasProcess(pid, pod)).toBe(true);
  await prompt.getByRole("button", { name: "End it" }).click();
  await expect.poll(() => shaky.hasProcess(pid, pod)).toBe(false);
}

for (const [part, faults] of [
  ["the API server", ["no-api-server"]],
  ["the node", ["unreachable", "drop"]],
] as const) {
  test(`a restart of ${part} ends only that cluster's work, and says so @sandbox`, async ({
    load,
    colleague,
    token,
  }) => {
    const bystander = colleague.at(load.wire.url, "steady");
    await bystander.shell(token);
    const pid = await bystander.run("echo $$");

    for (const fault of faults) await shaky.fault(fault);
    await expectEnded(load, /connection.*lost/i);
    await expect(logLines(load.logs).filter({ hasText: "Trying again" }).first()).toBeVisible();
    expect(await bystander.run("echo $$")).toBe(pid);

    await shaky.fault("none");
    await expectRecovered(load);
    await expectCutOff(load);
    expect(await bystander.run("echo $$")).toBe(pid);
  });
}

test("a gateway that is stopped hangs up only its idle shells, and the next one takes over @sandbox", async ({
  load,
}) => {
  const stopped = load.gateway.process.stop();
  load.wire.release();
  await expectShellsEnded(load, /gateway.*(stop|shut)/i);
  expect(await stopped).toBe(0);
  load.wire.down();
  await expect(load.logs.page.getByText("Reconnecting", { exact: true })).toBeVisible();
  await load.replace();
  await expectDownloadFailed(load);
  await expectRecovered(load);
  await expectCutOff(load);
});

test("a gateway that is killed loses its shells, and the next one says so @sandbox", async ({ load }) => {
  await load.gateway.process.stop("SIGKILL");
  load.wire.down();
  await expect(load.shells.status).toHaveText("Reconnecting…");
  await expect(load.logs.page.getByText("Reconnecting", { exact: true })).toBeVisible();
  await load.replace();
  await expectEnded(load, /still in the pod, and idle/);
  await expectRecovered(load);
  await expectCutOff(load);
});

/**
 * The kubeconfig of a stand-in before the API server, which refuses as `refusal` says and passes all else on.
 * A real one that is starting refuses for too short a time to meet.
 */
async function starting(refusal: (request: http.IncomingMessage) => number | undefined, defer: Defer): Promise<string> {
  const { ca, cert, key } = await certificate();
  const far = { host: "127.0.0.1", port: Number(new URL(shaky.server).port), ca: shaky.ca };
  const front = https.createServer({ cert: fs.readFileSync(cert), key: fs.readFileSync(key) }, (request, reply) => {
    const code = refusal(request);
    if (code) return void reply.writeHead(code).end(JSON.stringify({ kind: "Status", message: "starting", code }));
    const { url: path, method, headers } = request;
    const onward = https.request({ ...far, path, method, headers, agent: false }, (answer) =>
      answer.on("error", () => reply.destroy()).pipe(reply.writeHead(answer.statusCode ?? 0, answer.headers)),
    );
    request.pipe(onward.on("error", () => reply.destroy()));
    reply.on("close", () => onward.destroy());
  });
  front.on("upgrade", (request, near) => {
    near.on("error", () => undefined);
    const code = refusal(request);
    if (code) return void near.end(`HTTP/1.1 ${code} Starting\r\ncontent-length: 0\r\nconnection: close\r\n\r\n`);
    const headers = Object.entries(request.headers).map(([name, value]) => `${name}: ${value}\r\n`);
    const onward = tls.connect(far).on("error", () => near.destroy());
    onward.write(`GET ${request.url} HTTP/1.1\r\n${headers.join("")}\r\n`);
    near.pipe(onward).pipe(near);
  });
  const server = `https://127.0.0.1:${await listen(front)}`;
  defer(() => front.close());
  return kubeconfig({ shaky: { server, "certificate-authority": ca } });
}

test("a token that the API server refuses only as it starts needs no renewal @sandbox", async ({
  ui,
  serve,
  defer,
}) => {
  let status: number | undefined;
  const gateway = await serve(["--kubeconfig", await starting(() => status, defer), "--session-recheck=200ms"]);
  ui = ui.at(gateway.url, "shaky");
  await ui.shell(user);
  const pid = await ui.run("echo $$");
  const warning = ui.page.getByText(/Your token (is|has)/);
  const refuseForAWhile = async (): Promise<void> => {
    status = 401;
    await expect(warning).toBeVisible();
    status = undefined;
    await expect(warning).toBeHidden();
  };

  await refuseForAWhile();
  await expect(ui.status).toHaveText("Connected");
  expect(await ui.run("echo $$")).toBe(pid);
  // With no shell left, the page has no other reason to reconnect.
  await ui.enter("exit 3");
  await expect(ui.status).toContainText("3");
  await refuseForAWhile();
});

test("an API server that refuses everyone as it starts is asked again @sandbox", async ({ ui, serve, defer }) => {
  // Each kind of request finds it away, and then not yet knowing its roles.
  const pod = await scripted(shaky, `echo before; ${PRINTER}`);
  const scripts = new Map<string, number[]>();
  const refusal = ({ url = "" }: http.IncomingMessage): number | undefined =>
    scripts
      .get(url.includes("includeObject=Object") ? "list" : url.replace(/\?.*/, "").replace(/.*\/pods\//, ""))
      ?.shift();
  const gateway = await serve(["--kubeconfig", await starting(refusal, defer)]);
  const shell = ui.at(gateway.url, "shaky");
  await shell.shell(user);
  const other = await shell.newTab(toolLink(shell, "logs", pod));
  await expect(logLines(other)).toHaveText(["before"]);
  const pid = await shell.run("echo $$");

  for (const kind of [pod, "test-pod/exec"]) scripts.set(kind, [503, 403]);
  scripts.set(`${pod}/log`, [403]);
  await shaky.fault("drop");
  await expect(logLines(other).last()).toHaveText("Connected again.");
  await expect.poll(() => shaky.hasProcess(pid)).toBe(false);

  scripts.set("list", [503, 403]);
  await other.page.clock.install();
  await other.page.goto(`${other.url}#/shaky/${NAMESPACE}`);
  await expect(async () => {
    await other.page.clock.fastForward(10_000);
    expect([...scripts.values()].flat()).toEqual([]);
    expect(await other.page.getByRole("link", { name: pod, exact: true }).isVisible()).toBe(true);
  }).toPass({ intervals: [200], timeout: 60_000 });
});
