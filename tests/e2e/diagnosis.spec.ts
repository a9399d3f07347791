// Failures as the page shows them. crates/porthole/tests/diagnosis has every cause; here are
// those that only a browser meets, and one of each hop.

import type { Console } from "../support/console.ts";
import { expect, test } from "../support/fixtures.ts";
import { entry } from "../support/http.ts";
import { inspect } from "../support/look.ts";
import { HOST, UPGRADE, certificate, kubeconfig, nginx } from "../support/network.ts";
import { freePort } from "../support/programs.ts";
import { longToken } from "../support/tokens.ts";

async function expectDiagnosis(ui: Console, code: string, hop: string, words: string | RegExp): Promise<void> {
  await expect(ui.diagnosis).toHaveAttribute("data-code", code);
  await expect(ui.diagnosis.locator(".hops .broken")).toContainText(hop);
  await expect(ui.diagnosis).toContainText(words);
}

test("nobody is refused, and the fix on the page lets them in to just that pod @main", async ({
  ui,
  page,
  cluster,
}) => {
  const { name, token } = await cluster.user([]);
  await ui.signIn(token, ui.link("test-pod"));
  await expectDiagnosis(ui, "rbac-denied", "Authorization", name);
  await page.getByLabel("Grant it only for the named object").check();
  await ui.button("Copy report").click();
  await expect.poll(() => ui.clipboard()).toMatch(new RegExp(`${name}[^]*rbac-denied[^]*resourceNames`));
  expect(await ui.clipboard()).not.toContain(token.split(".")[2]);

  await ui.button("Copy").first().click();
  await expect.poll(() => ui.clipboard()).toMatch(/^apiVersion/);
  await cluster.kubectl(["apply", "-f", "-"], await ui.clipboard());
  await ui.button("Try again").click();
  await ui.prompt();
  expect(await ui.run("hostname")).toBe("test-pod");
  await page.goto(ui.url + ui.link("bash-pod"));
  await expect(ui.diagnosis).toHaveAttribute("data-code", "rbac-denied");
});

test("create alone is told that a WebSocket needs get", async ({ ui, cluster }) => {
  const { token } = await cluster.user([{ resources: ["pods/exec"], verbs: ["create"] }]);
  await ui.signIn(token, ui.link("test-pod"));
  await expectDiagnosis(ui, "exec-needs-get", "Authorization", /WebSocket[^]*--verb=get/);
});

test("a kubelet's 401 blames that hop, and the user stays signed in @sandbox", async ({
  ui,
  cluster,
  token,
  defer,
}) => {
  defer(() => cluster.fault("none"));
  await cluster.fault("unauthorized");
  await ui.signIn(token, ui.link("test-pod"));
  await expectDiagnosis(ui, "kubelet-unauthorized", "Kubelet", "--kubelet-client-certificate");
  await expect(ui.button("Paste a new token")).toBeHidden();
  await cluster.fault("none");
  await ui.button("Try again").click();
  await ui.prompt();
});

test("an image with no shell says so", async ({ ui, token }) => {
  await ui.signIn(token, ui.link("no-shell-pod"));
  await expectDiagnosis(ui, "no-shell", "Container", "Use a debug container…");
  await expect(ui.diagnosis).not.toContainText("kubectl");
});

test("a shell that opens makes no probe", async ({ ui, page, token }) => {
  const probes: string[] = [];
  const note = (asked: { url(): string }): unknown =>
    probes.push(...(asked.url().match(/\w+reviews|socket-check/) ?? []));
  page.on("request", note).on("websocket", note);
  await ui.shell(token);
  await ui.run("true");
  expect(probes).toEqual(["selfsubjectreviews"]);
});

test("a proxy that drops Upgrade is named, with nginx's lines", async ({ ui, gateway, token, defer }) => {
  const proxied = ui.at(`http://127.0.0.1:${await nginx(`location / { proxy_pass ${gateway.url}; ${HOST} }`, defer)}/`);
  await proxied.signIn(token, ui.link("test-pod"));
  await expectDiagnosis(ui, "upgrade-dropped", "Proxy", "proxy_set_header Upgrade");
});

test("a gateway that is down is named", async ({ ui, page, serve, token }) => {
  const gateway = await serve();
  await ui.at(gateway.url).signIn(token);
  await gateway.process.stop();
  await page.goto(gateway.url + ui.link("test-pod"));
  await expect(ui.diagnosis).toHaveAttribute("data-code", "gateway-down");
});

test("a mistyped pod offers the near name", async ({ ui, token }) => {
  await ui.signIn(token, ui.link("test-pdo"));
  await expectDiagnosis(ui, "pod-not-found", "Container", "test-pdo");
  await ui.diagnosis.getByRole("button", { name: /test-pod/ }).click();
  await ui.prompt();
  expect(await ui.run("hostname")).toBe("test-pod");
});

test("a proxy's page in place of JSON, and a host that it hides, are named", async ({
  ui,
  page,
  gateway,
  token,
  defer,
}) => {
  const passing = `location / { proxy_pass ${gateway.url}; }`;
  const login = `location /clusters/ { default_type text/html; return 200 "<html><title>Company login</title></html>"; }`;
  await page.goto(`http://127.0.0.1:${await nginx(passing + login, defer)}/`);
  await ui.submitToken(token);
  await expectDiagnosis(ui, "proxy-answered", "Proxy", "Company login");
  await page.goto(`http://127.0.0.1:${await nginx(passing, defer)}/`);
  await ui.submitToken(token);
  await expectDiagnosis(ui, "origin-not-allowed", "Gateway", `--allow-origin ${new URL(page.url()).origin}`);
});

test("headers too long for a proxy are named, on REST and on the socket alone", async ({
  ui,
  page,
  gateway,
  cluster,
  defer,
}) => {
  const small = `large_client_header_buffers 4 3900; location / { proxy_pass ${gateway.url}; ${UPGRADE} ${HOST} }`;
  await page.goto(`http://127.0.0.1:${await nginx(small, defer)}/${ui.link("test-pod")}`);
  for (const length of [4000, 3200]) {
    await ui.submitToken(await longToken(cluster, length));
    await expect(ui.button("Sign out")).toHaveCount(length === 4000 ? 0 : 1);
    await expectDiagnosis(ui, "header-too-large", "Proxy", "large_client_header_buffers");
  }
});

test("an API server that is unreachable or untrusted is named", async ({ ui, page, serve, cluster, token }) => {
  const file = kubeconfig({
    gone: { ...entry(cluster), server: `https://127.0.0.1:${await freePort()}` },
    untrusted: { server: cluster.server, "certificate-authority": (await certificate()).ca },
  });
  const gateway = await serve(["--kubeconfig", file]);
  for (const [name, code] of [
    ["gone", "api-server-unreachable"],
    ["untrusted", "untrusted-ca"],
  ] as const) {
    await page.goto(`${gateway.url}#/${name}`);
    await expect(page.getByRole("heading", { name: `Sign in to ${name}` })).toBeVisible();
    await ui.submitToken(token);
    await expect(ui.diagnosis).toHaveAttribute("data-code", code);
  }
});

test("the Access page shows what this identity can do", async ({ ui, page, token }) => {
  await ui.signIn(token);
  await page.getByRole("link", { name: "Access" }).click();
  const ability = (name: string) => page.locator(".abilities li", { hasText: name });
  await expect(ability("Open a shell")).toContainText("Allowed");
  await expect(ability("Read logs")).toContainText("Needs get on pods/log");
  await page.getByText("The Role for “Read logs”").click();
  await expect(page.locator(".role[open]")).toContainText(/kind: Role\n[^]*"pods\/log"[^]*name: test-sa/);
  await expect(page.locator(".role[open] h3").first()).toHaveText(/^Grant ".*test-sa" what is missing$/);
  await inspect(page, "the Role for a right that is missing");
  await page.getByText("All rules").click();
  await expect(page.getByRole("row", { name: /pods\/exec/ })).toContainText("get, create");
  await page.getByLabel("Namespace").fill("kube-system");
  await page.keyboard.press("Enter");
  await expect(ability("Open a shell")).toContainText("Needs get and create on pods/exec");
});

test("the paste box explains other programs' errors in the browser, with no sign-in", async ({ ui, page, context }) => {
  await page.goto(ui.url);
  await page.getByRole("link", { name: "Have it explained" }).click();
  // Its code is fetched on demand.
  await expect(page.getByLabel("The error")).toBeVisible();
  await context.setOffline(true);
  const denial =
    'User "system:serviceaccount:default:default" cannot create resource "customresourcedefinitions" in API group "apiextensions.k8s.io" at the cluster scope';
  await page.getByLabel("The error").fill(denial);
  await ui.button("Explain").click();
  await expect(ui.diagnosis).toContainText(/kind: ClusterRole\n[^]*serviceAccountName/);
  await page.getByLabel("The error").fill("error: <b>the moon</b> is in the wrong phase");
  await ui.button("Explain").click();
  await expect(ui.diagnosis).toContainText(/Not understood[^]*<b>the moon<\/b>/);
});
