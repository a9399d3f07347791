// A cluster that requires a reason.

import fs from "node:fs";
import path from "node:path";
import { Library, test as base } from "../support/audit.ts";
import { serveClients } from "../support/clients.ts";
import { tryEveryFeature } from "../support/features.ts";
import { expect } from "../support/fixtures.ts";
import { inspect } from "../support/look.ts";
import { Wire, scratch } from "../support/network.ts";
import { toolLink } from "../support/operations.ts";
import { Portal, Site, terminal } from "../support/portal.ts";

const test = base.extend<{ strict: string[] }>({
  strict: async ({ cluster, audit }, use) => {
    const file = path.join(scratch(), "porthole.json");
    const rule = { requireReason: true, reasonPattern: String.raw`INC-\d+`, reasonHint: "Name the incident." };
    fs.writeFileSync(file, JSON.stringify({ clusters: [{ name: cluster.name, ...rule }] }));
    await use(["--config", file, ...audit.flags("on")]);
  },
});

test("every way into a pod is refused without a reason that will do", async ({ serve, strict, cluster, token }) => {
  const gateway = await serve(strict);
  const refused = async (reason?: string): Promise<string> => {
    const answers = Object.entries(await tryEveryFeature(gateway, cluster.name, token, reason));
    return answers.flatMap(([name, text]) => (text.includes("reason-required") ? [name] : [])).join(" ");
  };
  const ways =
    "shell command attach nodeShell podCopy takeUp list directories download upload read save change run preview debug";
  for (const reason of [undefined, "because", "INC-1\nINC-2"])
    expect(await refused(reason)).toBe(`${ways} relayedExec relayedAttach forward`);
  expect(await refused("INC-1 für dich")).toBe("");
});

test("kubectl gives its reason in the server's address", async ({ serve, strict, cluster, audit, token }) => {
  const { kubectl, gateway } = await serveClients(serve, cluster, token, strict);
  const exec = ["exec", "test-pod", "--", "echo", "in"];
  expect((await kubectl(exec)).stderr).toMatch(/requires a reason.*Name the incident.*add \/reason\/TEXT/);
  await audit.line({ action: "exec", outcome: "denied", code: "reason-required", pod: "test-pod" });
  const server = `--server=${gateway.url}clusters/${cluster.name}/reason/INC-7 a/b%2Fapi für "dich"`;
  for (const spdy of [false, true]) {
    expect(await kubectl([server, ...exec], { spdy })).toMatchObject({ code: 0, stdout: "in\n" });
    await audit.line({ event: "end", protocol: spdy ? "spdy" : "channel", statedReason: 'INC-7 a/b/api für "dich"' });
  }
});

test("the page asks once, and the reason stays text", async ({ ui, serve, strict, cluster, audit, token }) => {
  ui = ui.at((await serve(strict)).url);
  const [{ page }, reason] = [ui, "INC-1 <b>größer</b>"];
  const give = async (text: string): Promise<void> => {
    await expect(page.getByLabel("Reason", { exact: true })).toBeFocused();
    await page.getByLabel("Reason", { exact: true }).fill(text);
    await page.keyboard.press("Enter");
  };
  await ui.signIn(token, ui.link("test-pod"));
  await give("because");
  await expect(page.getByRole("alert")).toContainText(String.raw`must match INC-\d+`);
  await inspect(page, "asking for a reason");
  expect(audit.lines({ action: "exec" })).toEqual([]);
  await give(reason);
  await ui.prompt();
  expect(await ui.run("echo in")).toBe("in");
  await expect(page.locator(".stated")).toContainText(reason);
  const { recording } = await audit.line({ action: "exec", event: "start", statedReason: reason });
  expect((await new Library(ui, cluster, token).cast(recording)).header.porthole).toMatchObject({ reason });

  await ui.reload();
  await ui.button("Change").click();
  await give(`INC-2 ${token.slice(0, 150)}`);
  await expect(page.getByRole("dialog")).toHaveCount(0);
  await page.goto(ui.url + toolLink(ui, "files", "test-pod"));
  await audit.line({ action: "list-files", outcome: "succeeded", statedReason: "INC-2 <token>" });
});

test("a tool waits for the reason, and an element takes one", async ({ ui, serve, strict, audit, token, defer }) => {
  const site = await Site.start(defer);
  ui = ui.at((await serve([...strict, "--allow-origin", site.origin])).url);
  await ui.signIn(token, toolLink(ui, "ports", "test-pod"));
  await ui.page.getByLabel("Reason", { exact: true }).fill("INC-3");
  await ui.button("Continue").click();
  await ui.page.getByLabel("Port", { exact: true }).fill("80");
  await ui.button("Open").click();
  await audit.line({ action: "preview", statedReason: "INC-3" });

  const portal = await Portal.start(ui, site, token);
  await portal.show(terminal('pod="test-pod" reason="INC-4"'));
  await portal.find().prompt();
  await audit.line({ action: "exec", event: "start", statedReason: "INC-4" });
});

test("a durable shell that is older than the rule is taken up once it has a reason, and is ended from the list", async ({
  ui,
  colleague,
  serve,
  strict,
  audit,
  cluster,
  token,
  defer,
}) => {
  const [first, pod, admin] = await Promise.all([
    serve(audit.flags("on")),
    cluster.pod(),
    cluster.userWith("overseer", "auditor"),
  ]);
  const wire = await Wire.to(first.port, defer);
  [ui, colleague] = [ui.at(wire.url), colleague.at(wire.url)];
  await ui.prefer({ durable: true });
  await ui.shell(token, pod);
  await ui.enter("echo be''gan; while :; do sleep 7400; done");
  await ui.shows(/^began$/m);
  await first.process.stop("SIGKILL");
  wire.port = (await serve(strict)).port;
  wire.cut();
  await ui.page.getByLabel("Reason", { exact: true }).fill("INC-5");
  await audit.line({ action: "take-up", outcome: "denied", code: "reason-required" });
  await ui.button("Continue").click();
  await expect(ui.status).toHaveText("Connected");
  await audit.line({ action: "take-up", event: "start", statedReason: "INC-5" });

  const { page } = colleague;
  await colleague.signIn(admin.token, toolLink(ui, "sessions"));
  await expect(page.getByRole("listitem").filter({ hasText: pod })).toHaveText(/INC-5.*Durable shell.*Busy/);
  await colleague.button("End…").click();
  await colleague.button("End it and its work").click();
  await expect(page.getByText(/^Ended: shell/)).not.toContainText("may remain");
  await expect.poll(() => cluster.exec("ps -o args", pod)).not.toMatch(/sleep 7400|porthole-keeper/);
  await expect(ui.pane.locator(".prompt")).toContainText(`${admin.name} closed it`);

  await colleague.button("Recordings").click();
  await expect(page.getByText("part of the durable shell")).toHaveCount(2);
  await colleague.button("All its parts").first().click();
  await expect(page.getByRole("link", { name: /^Part \d/ })).toHaveCount(2);
});

test("a guest watches without a reason, and types only with one", async ({
  ui,
  colleague,
  serve,
  strict,
  audit,
  cluster,
  token,
}) => {
  const [{ url }, guest] = await Promise.all([serve(strict), cluster.userWith("shell")]);
  [ui, colleague] = [ui.at(url), colleague.at(url)];
  await ui.signIn(token, ui.link("test-pod"));
  await ui.page.getByLabel("Reason", { exact: true }).fill("INC-6");
  await ui.button("Continue").click();
  await ui.prompt();
  // A page that does not know of the rule is refused by the gateway.
  await colleague.page.route("**/config.json", async (route) => {
    const json = await (await route.fetch()).json();
    delete json.clusters[0].requireReason;
    await route.fulfill({ json });
  });
  await colleague.signIn(guest.token, await ui.share());
  await colleague.button("Ask for the keyboard").click();
  await audit.line({ action: "keyboard", outcome: "denied", code: "reason-required" });
  await colleague.page.getByLabel("Reason", { exact: true }).fill("INC-7");
  await colleague.button("Continue").click();
  await ui.button("Give it to them").click();
  await audit.line({ action: "keyboard", event: "start", statedReason: "INC-7" });
  await expect(colleague.button("Give it back")).toBeVisible();
  expect(await colleague.run("echo in")).toBe("in");
});
