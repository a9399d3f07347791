// Pods for the pod list to show.

import fs from "node:fs";
import path from "node:path";
import type { Locator, Page } from "@playwright/test";
import { BUSYBOX, type Cluster, NAMESPACE, OWN_CLUSTER, unique } from "./cluster.ts";
import type { Defer } from "./network.ts";

/** Whether containers have processes of their own. In an unconfined sandbox, process 1 is this machine's. */
export function isConfined(cluster: Cluster): boolean {
  if (OWN_CLUSTER) return true;
  return JSON.parse(fs.readFileSync(path.join(cluster.folder, "info.json"), "utf8")).confined;
}

/** For tests that change a container's files, which in an unconfined sandbox are this machine's. */
export function requireConfinement(cluster: Cluster): void {
  if (!isConfined(cluster)) throw new Error("this test changes files, so it needs a bubblewrap that works");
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

/** Makes `count` idle pods with this much filler each, until the test ends, and gives their selector. */
export async function idleWorkload(cluster: Cluster, defer: Defer, count: number, filler = 0): Promise<string> {
  const app = unique("app");
  const metadata = { generateName: `${app}-`, labels: { app }, annotations: { filler: "x".repeat(filler) } };
  const items = Array(count).fill({ ...idlePod(app), metadata });
  defer(() => deleteApp(cluster, app));
  await cluster.kubectl(["create", "-f", "-"], JSON.stringify({ apiVersion: "v1", kind: "List", items }));
  return `app=${app}`;
}

/** Deletes the pods with this `app` label, in one request. */
export function deleteApp(cluster: Cluster, app: string): Promise<string> {
  return cluster.kubectl(["delete", "--raw", `/api/v1/namespaces/${NAMESPACE}/pods?labelSelector=app%3D${app}`]);
}

export function podLink(page: Page, name: string): Locator {
  return page.getByRole("link", { name, exact: true });
}

export function podRow(page: Page, name: string): Locator {
  return page.getByRole("row").filter({ has: podLink(page, name) });
}
