// Pods for the pod list to show.

import type { Locator, Page } from "@playwright/test";

/** The metadata that makes a pod look like a replica of `deployment`. */
export function replicaOf(deployment: string, labels: object): object {
  const owner = { apiVersion: "apps/v1", kind: "ReplicaSet", name: `${deployment}-abc`, uid: "1", controller: true };
  return { labels: { ...labels, "pod-template-hash": "abc" }, ownerReferences: [owner] };
}

/** A pod that never starts, so that many cost little. */
export function idlePod(name: string, labels: object = {}, deployment?: string): object {
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name, ...(deployment ? replicaOf(deployment, labels) : { labels }) },
    spec: { schedulingGates: [{ name: "never" }], containers: [{ name: "app", image: "localhost/busybox:1" }] },
  };
}

export function podLink(page: Page, name: string): Locator {
  return page.getByRole("link", { name, exact: true });
}

export function podRow(page: Page, name: string): Locator {
  return page.getByRole("row").filter({ has: podLink(page, name) });
}
