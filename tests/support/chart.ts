// Real Helm on the chart, and a stand-in for the kubelet that would run its pod.

import fs from "node:fs";
import path from "node:path";
import { type Cluster, unique } from "./cluster.ts";
import { Gateway } from "./gateway.ts";
import { type Defer, scratch } from "./network.ts";
import { type Finished, Process, ROOT, provided, run } from "./programs.ts";

export const CHART = path.join(ROOT, "deploy/chart");

interface Volume {
  name: string;
  configMap?: { name: string };
  secret?: { secretName: string };
  downwardAPI?: { items: { path: string; fieldRef: { fieldPath: string } }[] };
  serviceAccountToken?: { path: string };
  projected?: { sources: Volume[] };
  persistentVolumeClaim?: object;
}

/** The fields of a pod that the tests read. */
interface PodSpec {
  serviceAccountName: string;
  securityContext: { runAsUser: number };
  volumes: Volume[];
  containers: [
    {
      args: string[];
      volumeMounts: { name: string; mountPath: string; readOnly?: boolean }[];
      readinessProbe: { httpGet: { path: string } };
      livenessProbe: { httpGet: { path: string } };
    },
  ];
}

/** What a Deployment or a Job makes its pods from. */
export interface PodTemplate {
  metadata: { annotations?: Record<string, string> };
  spec: PodSpec;
}

/** Runs Helm with these values, and an image's name. */
export function helm(args: string[], values: object = {}): Promise<Finished> {
  const folder = scratch();
  const file = path.join(folder, "values.json");
  // Helm reads JSON as YAML, in which some characters are line breaks unless escaped.
  const escape = (char: string): string => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const json = JSON.stringify({ image: { repository: "localhost/porthole" }, ...values });
  fs.writeFileSync(file, json.replace(/[\u007f-\u009f\u2028\u2029]/g, escape));
  return run(provided("PORTHOLE_TEST_HELM"), [...args, "--values", file], { env: { HOME: folder } });
}

/** A release, in a namespace of its own that enforces the restricted Pod Security level. */
export class Release {
  readonly namespace = unique("tools");

  private constructor(readonly cluster: Cluster) {}

  static async prepare(cluster: Cluster): Promise<Release> {
    const release = new Release(cluster);
    const labels = { "pod-security.kubernetes.io/enforce": "restricted" };
    await cluster.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: release.namespace, labels } });
    // On a real cluster a controller puts this in every namespace.
    await release.kubectl("create", "configmap", "kube-root-ca.crt", `--from-literal=ca.crt=${cluster.ca}`);
    return release;
  }

  kubectl(...args: string[]): Promise<string> {
    return this.cluster.kubectl(["-n", this.namespace, ...args]);
  }

  /** An object as the API server holds it. */
  async get<T>(object: string): Promise<T> {
    return JSON.parse(await this.kubectl("get", object, "-o", "json"));
  }

  /** Installs or upgrades it, and runs its Job. */
  async install(values: object): Promise<void> {
    const where = ["--kubeconfig", this.cluster.kubeconfig, "--namespace", this.namespace];
    const { code, stderr } = await helm(["upgrade", "--install", "porthole", CHART, ...where], values);
    if (code !== 0) throw new Error(stderr);
    const job = await this.runJob();
    if (job.code !== 0) throw new Error(job.stderr);
  }

  async template(): Promise<PodTemplate> {
    return (await this.get<{ spec: { template: PodTemplate } }>("deployment/porthole")).spec.template;
  }

  /** The pod of the Job that makes the certificate. */
  async jobSpec(): Promise<PodSpec> {
    const { items } = await this.get<{ items: [{ spec: { template: PodTemplate } }] }>("jobs");
    return items[0].spec.template.spec;
  }

  /** Runs that pod's command, as its service account. */
  async runJob(): Promise<Finished> {
    const [folder, { serviceAccountName, containers }] = [scratch(), await this.jobSpec()];
    fs.writeFileSync(path.join(folder, "ca.crt"), this.cluster.ca);
    fs.writeFileSync(path.join(folder, "token"), await this.kubectl("create", "token", serviceAccountName));
    return run(provided("PORTHOLE_BIN"), [...containers[0].args, `--service-account-dir=${folder}`], {
      env: this.#env,
    });
  }

  get #env(): NodeJS.ProcessEnv {
    const { hostname, port } = new URL(this.cluster.server);
    return { PATH: process.env.PATH, KUBERNETES_SERVICE_HOST: hostname, KUBERNETES_SERVICE_PORT: port };
  }

  /** Has the API server judge a pod, and store nothing. */
  admit(spec: object): Promise<string> {
    const pod = { apiVersion: "v1", kind: "Pod", metadata: { name: "replica" }, spec };
    return this.cluster.kubectl(["-n", this.namespace, "create", "--dry-run=server", "-f", "-"], JSON.stringify(pod));
  }

  /** Writes the pod's volumes under a new folder, each at its mount path. */
  async #volumes(pod: PodTemplate): Promise<string> {
    const [root, { spec }] = [scratch(), pod];
    for (const { name, mountPath } of spec.containers[0].volumeMounts) {
      const volume = spec.volumes.find((volume) => volume.name === name) as Volume;
      fs.mkdirSync(root + mountPath, { recursive: true });
      for (const source of volume.projected?.sources ?? [volume]) {
        const files = Object.entries(await this.#files(source, pod));
        for (const [file, text] of files) fs.writeFileSync(path.join(root, mountPath, file), text);
      }
    }
    return root;
  }

  async #files(source: Volume, { metadata, spec }: PodTemplate): Promise<Record<string, string>> {
    type Data = { data: Record<string, string> };
    if (source.configMap) return (await this.get<Data>(`configmap/${source.configMap.name}`)).data;
    if (source.downwardAPI) {
      const annotation = (field: string): string => metadata.annotations?.[field.split("'")[1] ?? ""] ?? "";
      return Object.fromEntries(source.downwardAPI.items.map((it) => [it.path, annotation(it.fieldRef.fieldPath)]));
    }
    if (source.serviceAccountToken) {
      const token = await this.kubectl("create", "token", spec.serviceAccountName);
      return { [source.serviceAccountToken.path]: token.trim() };
    }
    if (!source.secret) return {};
    const { data } = await this.get<Data>(`secret/${source.secret.secretName}`);
    return Object.fromEntries(Object.entries(data).map(([file, encoded]) => [file, atob(encoded)]));
  }

  /**
   * Starts the gateway with the pod's arguments and volumes, and `peers` in place of the cluster's DNS.
   * Under bubblewrap it has the image's files, read-only, and the pod's user. Where bubblewrap cannot
   * work it is a plain process, and the volumes' paths are rewritten. The pod is the newest, unless one is given.
   */
  async start(peers: string[], defer: Defer, given?: PodTemplate): Promise<{ gateway: Gateway; root: string }> {
    const pod = given ?? (await this.template());
    const [root, { containers, securityContext }] = [await this.#volumes(pod), pod.spec];
    const { args, volumeMounts } = containers[0];
    const service = `--peers=porthole-peers.${this.namespace}.svc:`;
    const resolved = args.flatMap((arg) =>
      arg.startsWith(service) ? peers.map((peer) => `--peers=${peer}:${arg.slice(service.length)}`) : arg,
    );
    const env = this.#env;
    const confinement = ["--unshare-user", "--die-with-parent", "--uid", `${securityContext.runAsUser}`];
    const trial = await run("bwrap", [...confinement, "--ro-bind", "/", "/", "true"]).catch(() => undefined);

    let running: Process;
    if (trial?.code === 0) {
      const filled = await run("sh", [path.join(ROOT, "deploy/rootfs.sh"), provided("PORTHOLE_BIN"), root]);
      if (filled.code !== 0) throw new Error(filled.stderr);
      // A debug build reads the page from its folder.
      const site = provided("PORTHOLE_TEST_SITE");
      for (const folder of [site, "/proc", "/dev"]) fs.mkdirSync(root + folder, { recursive: true });
      const writable = volumeMounts.filter((mount) => !mount.readOnly).map((mount) => mount.mountPath);
      const mounts = [
        ["--ro-bind", root, "/", "--ro-bind", site, site, "--ro-bind", "/proc", "/proc", "--dev", "/dev"],
        ...writable.map((folder) => ["--bind", root + folder, folder]),
      ];
      running = new Process("bwrap", [...confinement, ...mounts.flat(), "/porthole", ...resolved], { env });
    } else {
      const moved = resolved.map((arg) => arg.replace("=/", `=${root}/`));
      running = new Process(provided("PORTHOLE_BIN"), moved, { env });
    }
    defer(async () => {
      await running.stop("SIGKILL");
      fs.rmSync(path.join(root, "porthole"), { force: true });
    });
    return { gateway: await Gateway.of(running), root };
  }
}
