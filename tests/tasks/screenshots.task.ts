// `cargo xtask screenshots`: the manual's pictures, from the sandbox's own pods.

import path from "node:path";
import type { Page } from "@playwright/test";
import { NAMESPACE } from "../support/cluster.ts";
import { expect, test } from "../support/fixtures.ts";
import { kubeconfig } from "../support/network.ts";
import { ROOT } from "../support/programs.ts";

async function picture(page: Page, name: string): Promise<void> {
  await page.mouse.move(0, 0);
  await page.screenshot({ path: path.join(ROOT, `docs/images/${name}.png`), animations: "disabled" });
}

test("the pictures", async ({ ui, page, cluster, serve }) => {
  // Without the sandbox's notice, which a real cluster's pages do not have.
  const file = kubeconfig({ demo: { server: cluster.server, "certificate-authority-data": btoa(cluster.ca) } });
  ui = ui.at((await serve(["--kubeconfig", file])).url, "demo");
  await cluster.kubectl(["create", "serviceaccount", "ann"]);
  await cluster.kubectl([
    "create",
    "rolebinding",
    "ann",
    "--clusterrole=porthole-pictures",
    "--serviceaccount=test-ns:ann",
  ]);
  await cluster.apply({
    apiVersion: "rbac.authorization.k8s.io/v1",
    kind: "ClusterRole",
    metadata: { name: "porthole-pictures" },
    rules: [
      {
        apiGroups: [""],
        resources: ["pods", "pods/exec", "pods/log", "events"],
        verbs: ["get", "list", "watch", "create"],
      },
    ],
  });
  await page.setViewportSize({ width: 1100, height: 660 });

  await ui.signIn(await cluster.token("ann", "--duration=8h"), `#/demo/${NAMESPACE}`);
  await expect(page.getByText("CrashLoopBackOff").first()).toBeVisible();
  await picture(page, "pods");

  await page.goto(`${ui.url}#/demo/!logs/${NAMESPACE}/api-5f6c8d7b94-m8r4t`);
  await expect(page.locator(".log-line").nth(14)).toBeVisible({ timeout: 60_000 });
  await picture(page, "logs");

  await page.emulateMedia({ colorScheme: "dark" });
  await page.setViewportSize({ width: 1100, height: 480 });
  await page.goto(ui.url + ui.link("bash-pod"));
  await ui.prompt();
  await page.keyboard.press("Control+Shift+E");
  await expect(page.getByText("Connected", { exact: true }).filter({ visible: true })).toHaveCount(2);
  await ui.prompt();
  await ui.enter("ls --color /; for n in 1 2 3 4 5; do echo migrated table $n of 40; done; sleep 600");
  await ui.shows(/table 5 of/);
  await page.keyboard.press("Control+Shift+[");
  await ui.enter("clear; vi /etc/passwd");
  await ui.shows(/^root:/m);
  await picture(page, "shells");

  await page.emulateMedia({ colorScheme: "light" });
  await page.setViewportSize({ width: 1100, height: 760 });
  await page.goto(`${ui.url}#/demo/staging/cache-0`);
  await expect(ui.diagnosis).toContainText("kind: Role");
  await picture(page, "diagnosis");
});
