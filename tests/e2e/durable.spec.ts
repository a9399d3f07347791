// Shells under a keeper, through the failure of each hop.

import type { Console } from "../support/console.ts";
import { Library, test } from "../support/audit.ts";
import { BUSYBOX, Cluster, OWN_CLUSTER } from "../support/cluster.ts";
import { expect } from "../support/fixtures.ts";
import type { Gateway } from "../support/gateway.ts";
import { inspect } from "../support/look.ts";
import { Wire, certificate } from "../support/network.ts";
import { terminal, test as portalTest } from "../support/portal.ts";
import { choose, split } from "../support/replica-shells.ts";
import { peerFlags } from "../support/replicas.ts";
import { freePort } from "../support/programs.ts";

const badge = (ui: Console) => ui.pane.locator(".badge", { hasText: "Durable" });

/** Waits until a pod has no keeper's process or file. */
function expectNoKeeper(cluster: Cluster, pod: string): Promise<void> {
  const look = "ps -o args | grep 'porthole-keepe[r]'; find / -name 'porthole-keepe[r]*' -not -path '/proc/*' 2>&-; :";
  return expect.poll(() => cluster.exec(look, pod)).toBe("");
}

test("a job and an unsaved vi come through 20 failures", async ({ ui, serve, defer, audit }) => {
  test.setTimeout(OWN_CLUSTER ? 1_200_000 : 300_000);
  // Other tests never meet this cluster.
  const cluster = await Cluster.start();
  defer(() => cluster.stop());
  const [pod, token] = await Promise.all([cluster.pod(), cluster.token("test-sa")]);
  const [files, ports] = [await certificate("DNS:porthole-peer"), [await freePort(), await freePort()]];
  let turn = 0;
  const start = (): Promise<Gateway> => {
    const peers = peerFlags(
      files,
      ports[turn++ % 2] ?? 0,
      ports.map((port) => `127.0.0.1:${port}`),
    );
    return serve(["--kubeconfig", cluster.kubeconfig, "--drain=10m", ...peers, ...audit.flags("required")]);
  };
  let gateway = await start();
  const wire = await Wire.to(gateway.port, defer);
  const web = ui.at(wire.url, cluster.name);
  await web.prefer({ durable: true });
  await web.page.setViewportSize({ width: 1500, height: 600 });
  await web.shell(token, pod);
  const first = await web.run("kept=yes; echo $$");
  await web.enter("n=0; until [ -e /tmp/stop ]; do echo line $((n += 1)); sleep 0.2; done");
  const second = await split(web);
  await web.enter("vi /tmp/notes");
  await web.shows(/~/);
  await web.page.keyboard.type("i");
  expect(audit.lines({ action: "link-lost" })).toEqual([]);

  const failures = {
    "gateway killed": async () => {
      await gateway.process.stop("SIGKILL");
      wire.port = (gateway = await start()).port;
      wire.cut();
    },
    "rolling upgrade": async () => {
      const old = gateway;
      wire.port = (gateway = await start()).port;
      // It does not wait out its ten minutes.
      expect(await old.process.stop()).toBe(0);
    },
    "API server restarted": () => cluster.restart("api-server"),
    "kubelet killed": () => cluster.restart("kubelet"),
    "runtime killed": () => cluster.restart("runtime"),
  };
  const [links, names] = [() => audit.lines({ action: "link" }).length, Object.keys(failures)];
  let typed = "";
  for (let round = 0; round < 20; round++) {
    // Each round of five has another order.
    const name = names[(round * (1 + Math.floor(round / 5))) % 5] as keyof typeof failures;
    await test.step(name, async () => {
      const before = links();
      await failures[name]();
      await expect.poll(links).toBeGreaterThanOrEqual(before + 2);
      await expect(web.page.locator(".pane-head .state")).toHaveText(["Connected", "Connected"]);
      await web.page.keyboard.type(`${round},`);
      await web.shows(new RegExp(`^${(typed += `${round},`)}$`, "m"));
    });
  }

  await web.page.keyboard.press("Escape");
  await web.shows(/^- \/tmp\/notes/m);
  await web.enter(":wq");
  await web.prompt();
  expect(await web.run("echo $$; cat /tmp/notes; touch /tmp/stop")).toBe(`${second}\n${typed}`);
  await web.enter("exit");
  await choose(web, 0);
  await web.prompt();
  const [pid, kept, count] = (await web.run("echo $$ $kept $n")).split(" ");
  expect([pid, kept]).toEqual([first, "yes"]);
  const all = Array.from({ length: Number(count) }, (_, index) => `line ${index + 1}`);
  expect((await web.text()).match(/^line \d+$/gm)).toEqual(all);
  await web.enter("exit");
  await expect(web.status).toHaveText("Exited with code 0");
  await expectNoKeeper(cluster, pod);

  // Each gateway has recorded a part, and no line is missing from them all.
  const { durable } = await audit.line({ action: "exec", event: "start" });
  await expect.poll(() => audit.lines({ durable, outcome: "exited" })).toHaveLength(1);
  const library = new Library(gateway, cluster, token);
  const parts = await Promise.all(audit.lines({ durable, event: "start" }).map((it) => library.cast(it.recording)));
  expect([...new Set(parts.flatMap((it) => it.output.match(/line \d+(?=\r)/g) ?? []))]).toEqual(all);
  expect(parts.flatMap((it) => it.of("m"))).toEqual(
    expect.arrayContaining(["link lost", "taken up from another gateway"]),
  );
  expect(audit.lines({ action: "keeper" })).toHaveLength(2);
  expect(audit.lines({ action: "link-lost" }).length).toBeGreaterThanOrEqual(24);
  await gateway.process.stop("SIGINT");
});

test("it is chosen for one shell, and is in the list of a new tab and a new gateway", async ({
  ui,
  page,
  serve,
  defer,
  cluster,
  token,
}) => {
  const [gateway, pod] = await Promise.all([serve(), cluster.pod()]);
  const wire = await Wire.to(gateway.port, defer);
  const web = ui.at(wire.url);
  await web.signIn(token);
  await page.getByLabel("Durable").check();
  await expect(page.getByText("Porthole puts a small program in the container")).toBeVisible();
  await inspect(page, "the choice of a durable shell");
  await web.pick(pod);
  await web.prompt();
  await expect(badge(web)).toBeVisible();
  await inspect(page, "a durable shell");
  const pid = await web.run("echo $$");
  await web.enter("echo be''fore; sleep 7200");
  await web.shows(/before$/);

  await gateway.process.stop("SIGKILL");
  wire.down();
  await expect(web.status).toHaveText("Reconnecting…");
  const tab = web.at(wire.url);
  await page.goto("about:blank");
  wire.port = (await serve()).port;
  wire.restore();
  const other = await tab.newTab();
  await other.submitToken(token);
  const row = other.page.getByRole("listitem").filter({ hasText: pod });
  await expect(row).toContainText(/Detached[^]*sleep 7200|sleep 7200[^]*Detached/);
  await expect(row).toContainText("durable");
  await row.getByRole("button", { name: /^Resume/ }).click();
  await other.shows(/before$/);
  await other.page.keyboard.press("Control+C");
  await other.prompt();
  expect(await other.run("echo $$")).toBe(pid);
  await other.signOut();
  await expectNoKeeper(cluster, pod);
});

test("it is suggested when a job is cut off, and an ordinary shell where it cannot run", async ({
  ui,
  page,
  serve,
  defer,
  cluster,
  token,
}) => {
  const container = { name: "app", image: BUSYBOX, command: ["sleep", "600"] };
  const containers = [{ ...container, securityContext: { readOnlyRootFilesystem: true } }];
  const [gateway, pod] = await Promise.all([serve(), cluster.pod([], {}, { containers })]);
  const wire = await Wire.to(gateway.port, defer);
  const web = ui.at(wire.url);
  await web.shell(token, pod);
  await web.enter("echo be''gan; sleep 7300");
  await web.shows(/began$/);
  await gateway.process.stop("SIGKILL");
  wire.port = (await serve()).port;
  wire.cut();
  await expect(web.pane.locator(".prompt")).toContainText("Next time, take a durable shell");
  await inspect(page, "the suggestion of a durable shell");
  await web.button("New durable shell").click();
  await expect(web.pane.locator(".prompt")).toContainText("no folder in which this user may both write and run");
  await web.button("Open an ordinary one").click();
  await web.prompt();
  await expect(web.status).toHaveText("Connected");
  await expect(badge(web)).toBeHidden();
});

for (const [what, button] of Object.entries({ "a close": /^Close/, "a sign-out": /^Sign out$/ })) {
  test(`${what} while no gateway runs is carried out by the next`, async ({ ui, serve, defer, cluster, token }) => {
    const [gateway, pod] = await Promise.all([serve(), cluster.pod()]);
    const wire = await Wire.to(gateway.port, defer);
    const web = ui.at(wire.url);
    await web.prefer({ durable: true });
    await web.shell(token, pod);
    await web.enter("echo be''gan; sleep 7400");
    await web.shows(/began$/);
    await gateway.process.stop("SIGKILL");
    await expect(web.status).toHaveText("Reconnecting…");
    await web.button(button).first().click();
    await web.endWork();
    await expect(web.status).toBeHidden();
    // A page that is left now still knows of it.
    expect(await web.page.evaluate(() => JSON.stringify({ ...localStorage }))).toContain("/porthole-keeper-");
    wire.port = (await serve()).port;
    await expectNoKeeper(cluster, pod);
    await expect(web.page.getByText(/may still be running/)).toBeHidden();
  });
}

test("it says why it is out of reach, and that its pod went meanwhile @sandbox", async ({ ui, serve, defer }) => {
  const cluster = await Cluster.start();
  defer(() => cluster.stop());
  const [pod, token] = await Promise.all([cluster.pod(), cluster.token("test-sa")]);
  const start = (): Promise<Gateway> => serve(["--kubeconfig", cluster.kubeconfig]);
  let gateway = await start();
  const wire = await Wire.to(gateway.port, defer);
  const web = ui.at(wire.url, cluster.name);
  await web.prefer({ durable: true });
  await web.shell(token, pod);
  const prompt = web.pane.locator(".prompt");
  await cluster.fault("bad-certificate");
  await cluster.fault("drop");
  await expect(prompt).toContainText(/keeps trying: .*certificate/);
  await gateway.process.stop("SIGKILL");
  wire.port = (gateway = await start()).port;
  await web.page.reload();
  await expect(prompt).toContainText(/keeps trying: .*certificate/);
  await cluster.fault("none");
  await expect(web.status).toHaveText("Connected");
  await expect(prompt).toBeHidden();

  await gateway.process.stop("SIGKILL");
  await cluster.kubectl(["delete", "pod", pod]);
  wire.port = (await start()).port;
  await expect(prompt).toContainText("The pod was deleted.");
});

test("it runs as nobody, on a read-only root with one volume @real", async ({ ui, cluster, token }) => {
  const securityContext = { readOnlyRootFilesystem: true, runAsUser: 65534, capabilities: { drop: ["ALL"] } };
  const volumeMounts = [{ name: "data", mountPath: "/data" }];
  const containers = [{ name: "app", image: BUSYBOX, command: ["sleep", "600"], securityContext, volumeMounts }];
  const pod = await cluster.pod([], {}, { containers, volumes: [{ name: "data", emptyDir: {} }] });
  await ui.prefer({ durable: true });
  await ui.shell(token, pod);
  expect(await ui.run("echo $(id -u) /data/*/porthole-keeper")).toMatch(/^65534 \/data\/porthole-keeper-\w+\//);
  await ui.enter("exit");
  await expectNoKeeper(cluster, pod);
});

portalTest("an element asks for it with an attribute", async ({ portal }) => {
  await portal.show(terminal('pod="test-pod" durable'));
  const shell = portal.find();
  await shell.enterShell();
  expect(await shell.run("tr '\\0' ' ' </proc/$(cut -d' ' -f4 /proc/$PPID/stat)/cmdline")).toMatch(
    /porthole-keeper hold/,
  );
});
