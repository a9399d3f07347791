// `cargo xtask screenshots`: the manual's pictures, from the sandbox's own pods.

import path from "node:path";
import type { Page } from "@playwright/test";
import { type Cluster, NAMESPACE } from "../support/cluster.ts";
import { expect, test } from "../support/fixtures.ts";
import { kubeconfig } from "../support/network.ts";
import { ROOT } from "../support/programs.ts";

const CHECKOUT = "checkout-6c9f7b5d84-p4z8d";

async function picture(page: Page, name: string): Promise<void> {
  await page.mouse.move(0, 0);
  await page.screenshot({ path: path.join(ROOT, `docs/images/${name}.png`), animations: "disabled" });
}

/** A kubeconfig without the sandbox's notice, which a real cluster's pages do not have. */
const demo = ({ server, ca }: Cluster): string =>
  kubeconfig({ demo: { server, "certificate-authority-data": btoa(ca) } });

test("an incident", async ({ ui, page, cluster, serve }) => {
  ui = ui.at((await serve(["--kubeconfig", demo(cluster)])).url, "demo");
  const go = (route: string) => page.goto(`${ui.url}#/demo/${route}`);
  await page.setViewportSize({ width: 1200, height: 660 });

  await ui.signIn(await cluster.token("on-call", "--duration=8h"), `#/demo/${NAMESPACE}/${CHECKOUT}`);
  await page.emulateMedia({ colorScheme: "dark" });
  await ui.prompt();
  await ui.enter("clear; cd /root; cat config.yaml; ps -o pid,user,rss,comm");
  await ui.shows(/COMMAND/);
  await ui.button("Logs").click();
  await expect(page.locator(".log-line").nth(20)).toBeAttached({ timeout: 90_000 });
  await picture(page, "shells");
  await page.emulateMedia({ colorScheme: "light" });

  await go(NAMESPACE);
  await expect(page.getByText("CrashLoopBackOff").first()).toBeVisible();
  await picture(page, "pods");

  await go(`!logs/${NAMESPACE}/api-5f6c8d7b94-m8r4t`);
  await expect(page.locator(".log-line:visible").nth(14)).toBeVisible({ timeout: 60_000 });
  await picture(page, "logs");

  await go(`!pod/${NAMESPACE}/reports-7f5d9c8b66-r2m5x`);
  await expect(page.getByRole("region", { name: "What is wrong" }).getByRole("log")).not.toBeEmpty();
  await picture(page, "overview");
});

test("a denial", async ({ ui, page, cluster, token, serve }) => {
  ui = ui.at((await serve(["--kubeconfig", demo(cluster)])).url, "demo");
  await page.setViewportSize({ width: 1200, height: 760 });
  await ui.signIn(token, "#/demo/staging/cache-0");
  await expect(ui.diagnosis).toContainText("kind: Role");
  await picture(page, "diagnosis");
});
