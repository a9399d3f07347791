// The cluster under test: a new sandbox, or the one of PORTHOLE_TEST_KUBECONFIG.

import { randomBytes } from "node:crypto";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { expect } from "@playwright/test";
import { Process, ROOT, provided, run } from "./programs.ts";

export const NAMESPACE = "test-ns";
export const BUSYBOX = "localhost/busybox:1";
/** Whether the cluster is the one of PORTHOLE_TEST_KUBECONFIG, which has a real node and may be slow. */
export const OWN_CLUSTER = Boolean(process.env.PORTHOLE_TEST_KUBECONFIG);
/** The oldest API server that Porthole claims: it has neither the v5 protocol nor SelfSubjectReview. */
export const OLDEST = "1.25.3";
const RBAC = "rbac.authorization.k8s.io/v1";

export interface Rule {
  apiGroups?: string[];
  resources: string[];
  verbs: string[];
  resourceNames?: string[];
}

/** All that a user of the console needs. */
export const SHELL_RULES: Rule[] = [
  { resources: ["pods"], verbs: ["get", "list"] },
  { resources: ["pods/exec"], verbs: ["get", "create"] },
];

export interface User {
  name: string;
  token: string;
}

/** A name that no other test uses. */
export function unique(prefix: string): string {
  return `${prefix}-${randomBytes(4).toString("hex")}`;
}

export class Cluster {
  /** The pods that end with the test, on each cluster that runs. */
  static readonly #pods = new Map<Cluster, string[]>();
  /** The administrator's kubeconfig. */
  readonly kubeconfig: string;
  /** Its current context, which is the cluster's name in the gateway. */
  name = "";
  server = "";
  /** The API server's CA, in PEM. */
  ca = "";
  #sandbox: Process | undefined;

  private constructor(readonly folder: string) {
    this.kubeconfig = process.env.PORTHOLE_TEST_KUBECONFIG ?? path.join(folder, "kubeconfig");
  }

  static async start(sandboxFlags: string[] = []): Promise<Cluster> {
    const cluster = new Cluster(fs.mkdtempSync(path.join(os.tmpdir(), "porthole-")));
    if (!OWN_CLUSTER) {
      cluster.#sandbox = new Process(provided("PORTHOLE_SANDBOX_BIN"), [
        "up",
        "--dir",
        cluster.folder,
        ...sandboxFlags,
      ]);
      await cluster.#sandbox.until(() => fs.existsSync(cluster.kubeconfig));
    }
    const config = JSON.parse(await cluster.kubectl(["config", "view", "--minify", "--flatten", "-o", "json"]));
    cluster.name = config["current-context"];
    cluster.server = config.clusters[0].cluster.server;
    cluster.ca = Buffer.from(config.clusters[0].cluster["certificate-authority-data"], "base64").toString();
    return cluster;
  }

  async stop(): Promise<void> {
    Cluster.#pods.delete(this);
    await this.#sandbox?.stop();
    fs.rmSync(this.folder, { recursive: true, force: true });
  }

  /** Runs kubectl as the administrator in the test namespace, and gives what it printed. */
  async kubectl(args: string[], input = ""): Promise<string> {
    const flags = ["--kubeconfig", this.kubeconfig, "--cache-dir", path.join(this.folder, "kubectl"), "-n", NAMESPACE];
    const { code, stdout, stderr } = await run(provided("PORTHOLE_TEST_KUBECTL"), [...flags, ...args], { input });
    if (code !== 0) throw new Error(`kubectl ${args.join(" ")}: ${stderr}`);
    return stdout;
  }

  async apply(...items: object[]): Promise<void> {
    await this.kubectl(["apply", "-f", "-"], JSON.stringify({ apiVersion: "v1", kind: "List", items }));
  }

  /** Runs a shell script in a pod, beside whatever the console runs there. */
  exec(script: string, pod = "test-pod"): Promise<string> {
    return this.kubectl(["exec", pod, "--", "sh", "-c", script]);
  }

  /** Whether a process runs in a pod. One that has ended stays as a zombie if its parent went first. */
  async hasProcess(pid: string, pod = "test-pod"): Promise<boolean> {
    return (await this.exec(`grep -qs 'State:.[^ZX]' /proc/${pid}/status || echo gone`, pod)) !== "gone\n";
  }

  /** A new token of a service account. */
  async token(account: string, ...flags: string[]): Promise<string> {
    return (await this.kubectl(["create", "token", account, ...flags])).trim();
  }

  /** A new service account with just these rights, by a Role and a binding of the same name. */
  async user(rules: Rule[]): Promise<User> {
    const name = unique("user");
    const role = { apiVersion: RBAC, kind: "Role", metadata: { name } };
    await this.apply({ ...role, rules: rules.map((rule) => ({ apiGroups: [""], ...rule })) });
    return this.#bound(name, [name]);
  }

  /** A new service account with just the Roles of these files in deploy/rbac. */
  async userWith(...features: string[]): Promise<User> {
    for (const feature of features) await this.kubectl(["apply", "-f", path.join(ROOT, `deploy/rbac/${feature}.yaml`)]);
    return this.#bound(
      unique("user"),
      features.map((feature) => `porthole-${feature}`),
    );
  }

  async #bound(name: string, roles: string[]): Promise<User> {
    const binding = (role: string): object => ({
      apiVersion: RBAC,
      kind: "RoleBinding",
      metadata: { name: role === name ? name : `${name}-${role}` },
      roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "Role", name: role },
      subjects: [{ kind: "ServiceAccount", name, namespace: NAMESPACE }],
    });
    await this.apply({ apiVersion: "v1", kind: "ServiceAccount", metadata: { name } }, ...roles.map(binding));
    return { name, token: await this.token(name) };
  }

  /** Makes a pod of sleeping busybox containers, and waits until it runs. It ends with the test, unless it is kept. */
  async pod(containers = ["app"], metadata: object = {}, spec: object = {}): Promise<string> {
    const name = unique("pod");
    Cluster.#pods.set(this, [...(Cluster.#pods.get(this) ?? []), name]);
    const sleeper = (name: string): object => ({ name, image: BUSYBOX, command: ["sleep", "86400"] });
    await this.apply({
      apiVersion: "v1",
      kind: "Pod",
      metadata: { name, ...metadata },
      spec: { terminationGracePeriodSeconds: 1, containers: containers.map(sleeper), ...spec },
    });
    await this.kubectl(["wait", "--for=condition=Ready", "--timeout=120s", `pod/${name}`]);
    return name;
  }

  /** Lets a pod outlive the test, as one that a worker's tests share must. */
  keep(pod: string): void {
    Cluster.#pods.set(this, Cluster.#pods.get(this)?.filter((name) => name !== pod) ?? []);
  }

  /** Deletes the pods that `pod` has made, but for those that are kept. */
  static async deletePods(): Promise<void> {
    for (const [cluster, pods] of Cluster.#pods) {
      Cluster.#pods.delete(cluster);
      if (pods.length > 0) await cluster.kubectl(["delete", "pod", ...pods, "--ignore-not-found", "--wait=false"]);
    }
  }

  /**
   * Kills a part of the cluster, and waits until an exec works again. On a cluster of your own,
   * the program that PORTHOLE_TEST_KILL names is given the part.
   */
  async restart(part: "api-server" | "kubelet" | "runtime"): Promise<void> {
    if (OWN_CLUSTER) expect((await run(provided("PORTHOLE_TEST_KILL"), [part])).code).toBe(0);
    const faults = {
      "api-server": ["no-api-server", "none"],
      kubelet: ["unreachable", "drop", "none"],
      runtime: ["drop"],
    };
    for (const fault of OWN_CLUSTER ? [] : faults[part]) await this.fault(fault);
    await expect(() => this.exec(":")).toPass({ timeout: 120_000, intervals: [100] });
  }

  /** Switches on one of the sandbox's faults. Only tests tagged @sandbox may. */
  async fault(name: string): Promise<void> {
    const { code, stderr } = await run(provided("PORTHOLE_SANDBOX_BIN"), ["fault", "--dir", this.folder, name]);
    expect(code, stderr).toBe(0);
  }
}
