// A sandbox whose API server can proxy to a Service.
//
// An API server refuses loopback endpoints, and the sandbox has no pod network. So it is given an egress
// tunnel, as on a managed cluster, and this stand-in for the tunnel plays that network, on loopback alone.

import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import net from "node:net";
import os from "node:os";
import path from "node:path";
import { Cluster, NAMESPACE, unique } from "./cluster.ts";

/** An address kept for documentation. Only the tunnel is ever asked for it. */
const POD_IP = "192.0.2.1";

export class ServiceProxy {
  private constructor(
    readonly cluster: Cluster,
    private readonly close: () => void,
  ) {}

  static async start(): Promise<ServiceProxy> {
    const folder = fs.mkdtempSync(path.join(os.tmpdir(), "porthole-egress-"));
    const [udsName, file] = [path.join(folder, "tunnel"), path.join(folder, "egress.json")];
    const tunnel = http.createServer().on("connect", (request: http.IncomingMessage, near: net.Socket) => {
      const far = net.connect(Number(request.url?.split(":").pop()), "127.0.0.1", () => {
        near.write("HTTP/1.1 200 OK\r\n\r\n");
        near.pipe(far).pipe(near);
      });
      for (const socket of [near, far]) socket.on("error", () => (near.destroy(), far.destroy()));
    });
    await once(tunnel.listen(udsName), "listening");
    const connection = { proxyProtocol: "HTTPConnect", transport: { uds: { udsName } } };
    const egress = { apiVersion: "apiserver.k8s.io/v1beta1", kind: "EgressSelectorConfiguration" };
    fs.writeFileSync(file, JSON.stringify({ ...egress, egressSelections: [{ name: "cluster", connection }] }));
    const cluster = await Cluster.start([`--api-server-flag=--egress-selector-config-file=${file}`]);
    return new ServiceProxy(cluster, () => (tunnel.close(), fs.rmSync(folder, { recursive: true, force: true })));
  }

  /** Makes a Service of a loopback port, and gives the path of its proxy, with no slash at the end. */
  async expose(port: number): Promise<string> {
    const name = unique("porthole");
    const object = (kind: string, rest: object): object => ({ apiVersion: "v1", kind, metadata: { name }, ...rest });
    const addresses = [{ ip: POD_IP, targetRef: { kind: "Pod", namespace: NAMESPACE, name } }];
    await this.cluster.apply(
      object("Pod", { spec: { nodeName: "elsewhere", containers: [{ name: "porthole", image: "porthole" }] } }),
      object("Service", { spec: { ports: [{ name: "http", port: 80, targetPort: port }] } }),
      object("Endpoints", { subsets: [{ addresses, ports: [{ name: "http", port }] }] }),
    );
    const status = JSON.stringify({ status: { podIP: POD_IP, podIPs: [{ ip: POD_IP }] } });
    await this.cluster.kubectl(["patch", "pod", name, "--subresource=status", "--type=merge", "-p", status]);
    return `/api/v1/namespaces/${NAMESPACE}/services/${name}:http/proxy`;
  }

  async stop(): Promise<void> {
    await this.cluster.stop();
    this.close();
  }
}
