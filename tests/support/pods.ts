// Pods for the pod list to show.

import fs from "node:fs";
import path from "node:path";
import type { Locator, Page } from "@playwright/test";
import { BUSYBOX, type Cluster, OWN_CLUSTER } from "./cluster.ts";

/** Whether containers have processes of their own. In an unconfined sandbox, process 1 is this machine's. */
export function isConfined(cluster: Cluster): boolean {
  if (OWN_CLUSTER) return true;
  return JSON.parse(fs.readFileSync(path.join(cluster.folder, "info.json"), "utf8")).confined;
}

/** The metadata that makes a pod look like a replica of `deployment`. */
export function replicaOf(deployment: string, labels: object): object {
  // A garbage collector deletes a pod whose owner is missing, unless it does not know the owner's API.
  const owner = {
    apiVersion: "example.test/v1",
    kind: "ReplicaSet",
    name: `${deployment}-abc`,
    uid: "1",
    controller: true,
  };
  return { labels: { ...labels, "pod-template-hash": "abc" }, ownerReferences: [owner] };
}

/** A pod that never starts, so that many cost little. */
export function idlePod(name: string, labels: object = {}, deployment?: string): object {
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name, ...(deployment ? replicaOf(deployment, labels) : { labels }) },
    spec: { schedulingGates: [{ name: "never" }], containers: [{ name: "app", image: BUSYBOX }] },
  };
}

export function podLink(page: Page, name: string): Locator {
  return page.getByRole("link", { name, exact: true });
}

export function podRow(page: Page, name: string): Locator {
  return page.getByRole("row").filter({ has: podLink(page, name) });
}
