// `cargo xtask try-backstage`: the packed plugin in a real Backstage app and backend, on the sandbox.

import fs from "node:fs";
import path from "node:path";
import { NAMESPACE } from "../support/cluster.ts";
import { expect, test } from "../support/fixtures.ts";
import { scratch } from "../support/network.ts";
import { Embedded } from "../support/portal.ts";
import { Process, freePort, provided } from "../support/programs.ts";

test("an entity's tab opens shells and logs, and leaving it loses nothing", async ({ ui, cluster, serve, defer }) => {
  test.setTimeout(600_000);
  const [{ page }, folder, port] = [ui, scratch(), await freePort()];
  const origin = `http://localhost:${port}`;
  const gateway = new URL((await serve(["--allow-origin", origin])).url);
  const pod = await cluster.pod(
    [],
    { labels: { "backstage.io/kubernetes-id": "cart" } },
    {
      containers: [
        { name: "app", image: "localhost/busybox:1", command: ["sh", "-c", "echo cart is up; exec sleep 9999"] },
      ],
    },
  );
  const { name: user, token } = await cluster.userWith("shell", "logs");

  const annotations = { "backstage.io/kubernetes-id": "cart", "backstage.io/kubernetes-namespace": NAMESPACE };
  const entity = {
    apiVersion: "backstage.io/v1alpha1",
    kind: "Component",
    metadata: { name: "cart", annotations },
    spec: { type: "service", lifecycle: "production", owner: "guests" },
  };
  const known = { name: "Production", url: cluster.server, caData: btoa(cluster.ca), skipMetricsLookup: true };
  const config = {
    app: { title: "Backstage", baseUrl: origin },
    auth: { providers: { guest: { dangerouslyAllowOutsideDevelopment: true } } },
    backend: {
      baseUrl: origin,
      listen: { host: "127.0.0.1", port },
      database: { client: "better-sqlite3", connection: ":memory:" },
      // As in the guide, but that this gateway has no TLS.
      csp: {
        "script-src": ["'self'", "'unsafe-eval'", gateway.origin],
        "connect-src": ["'self'", gateway.origin, `ws://${gateway.host}`],
        "frame-src": ["'self'", gateway.origin],
        "upgrade-insecure-requests": false,
      },
    },
    catalog: { locations: [{ type: "file", target: path.join(folder, "entity.yaml") }] },
    kubernetes: {
      serviceLocatorMethod: { type: "multiTenant" },
      clusterLocatorMethods: [
        { type: "config", clusters: [{ ...known, authProvider: "oidc", oidcTokenProvider: "google" }] },
      ],
    },
    porthole: { url: gateway.href, clusters: [{ name: "Production", gatewayName: cluster.name }] },
  };
  fs.writeFileSync(path.join(folder, "entity.yaml"), JSON.stringify(entity));
  fs.writeFileSync(path.join(folder, "app-config.yaml"), JSON.stringify(config));
  const backend = new Process(process.execPath, ["backend.cjs", "--config", path.join(folder, "app-config.yaml")], {
    cwd: provided("PORTHOLE_TEST_BACKSTAGE"),
  });
  defer(() => backend.stop("SIGKILL"));
  defer(() => test.info().attach("backend", { body: backend.stdout + backend.stderr }));
  const hasEntity = async (): Promise<boolean> => {
    const guest = await (await fetch(`${origin}/api/auth/guest/refresh`)).json();
    const headers = { authorization: `Bearer ${guest.backstageIdentity.token}` };
    return (await fetch(`${origin}/api/catalog/entities/by-name/component/default/cart`, { headers })).ok;
  };
  await backend.until(() => hasEntity().catch(() => false));

  await page.exposeFunction("idToken", () => token);
  await page.goto(`${origin}/catalog/default/component/cart`);
  await page.getByRole("button", { name: "Enter" }).click();
  const entityTab = (name: string) =>
    page.getByRole("link", { name, exact: true }).or(page.getByRole("tab", { name, exact: true }));
  await entityTab("Shell").click();
  await page.getByRole("button", { name: `Shell: app in ${pod}` }).click();
  const shell = new Embedded(ui, page.locator("porthole-terminal"));
  await expect(shell.element).toBeInViewport({ ratio: 0.99 });
  await shell.enterShell();
  expect(await shell.run("mine=$((6 * 7)); hostname")).toBe(pod);
  await shell.enter("sleep 98765 &");

  await page.getByRole("button", { name: `Logs: app in ${pod}` }).click();
  await expect(page.locator("porthole-logs")).toContainText("cart is up");
  await page.getByRole("tab", { name: `Shell: ${pod}` }).click();

  await entityTab("Overview").click();
  await expect(shell.element).toHaveCount(0);
  await entityTab("Shell").click();
  await shell.enterShell();
  expect(await shell.run("echo $mine")).toBe("42");
  await page.reload();
  await shell.enterShell();
  expect(await shell.run("echo $mine")).toBe("42");
  await page.screenshot({ path: test.info().outputPath("backstage.png") });
  expect(await page.evaluate(() => JSON.stringify([{ ...sessionStorage }, { ...localStorage }]))).not.toContain(token);

  await ui.button("Close").click();
  await ui.button("End it").click();
  await expect(shell.element).toHaveCount(0);
  await expect.poll(() => cluster.exec("ps", pod)).not.toContain("98765");

  // Kubernetes decides, for the user whose token Backstage has.
  await cluster.kubectl(["delete", "rolebinding", `${user}-porthole-shell`]);
  await page.getByRole("button", { name: `Shell: app in ${pod}` }).click();
  await expect(shell.diagnosis).toContainText(user);
});
