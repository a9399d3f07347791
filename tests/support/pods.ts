// Pods for the pod list to show.

import type { Locator, Page } from "@playwright/test";

/** A pod that never starts, so that many cost little. With `deployment`, it looks like one of its replicas. */
export function idlePod(name: string, labels: object = {}, deployment?: string): object {
  const owner = { apiVersion: "apps/v1", kind: "ReplicaSet", name: `${deployment}-abc`, uid: "1", controller: true };
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: deployment
      ? { name, labels: { ...labels, "pod-template-hash": "abc" }, ownerReferences: [owner] }
      : { name, labels },
    spec: { schedulingGates: [{ name: "never" }], containers: [{ name: "app", image: "localhost/busybox:1" }] },
  };
}

export function podLink(page: Page, name: string): Locator {
  return page.getByRole("link", { name, exact: true });
}

export function podRow(page: Page, name: string): Locator {
  return page.getByRole("row").filter({ has: podLink(page, name) });
}
