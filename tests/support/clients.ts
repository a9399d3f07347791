// A gateway as Kubernetes clients reach it. kubectl sends a token only over TLS.

import { type Cluster, NAMESPACE } from "./cluster.ts";
import type { Gateway } from "./gateway.ts";
import { certificate, kubeconfig, scratch } from "./network.ts";
import { type Finished, provided, run } from "./programs.ts";

export type Kubectl = (
  args: string[],
  options?: { token?: string; spdy?: boolean; input?: string | Buffer },
) => Promise<Finished>;

export interface Clients {
  gateway: Gateway;
  /** Writes a kubeconfig that leads through the gateway, and gives its path. */
  config: (token?: string) => string;
  kubectl: Kubectl;
}

/** Starts a gateway with TLS and these flags. Its clients have the `usual` token unless they are given another. */
export async function serveClients(
  serve: (flags: string[]) => Promise<Gateway>,
  cluster: Cluster,
  usual: string,
  flags: string[] = [],
): Promise<Clients> {
  const { ca, cert, key } = await certificate();
  const gateway = await serve([...flags, "--tls-cert", cert, "--tls-key", key]);
  const [server, KUBECACHEDIR] = [`${gateway.url}clusters/${cluster.name}`, scratch()];
  const config = (token = usual): string => kubeconfig({ c: { server, "certificate-authority": ca } }, { token });
  const kubectl: Kubectl = (args, { token, spdy = false, input } = {}) => {
    const own = { KUBECONFIG: config(token), KUBECACHEDIR, KUBECTL_REMOTE_COMMAND_WEBSOCKETS: `${!spdy}` };
    return run(provided("PORTHOLE_TEST_KUBECTL"), ["-n", NAMESPACE, ...args], {
      env: { ...process.env, ...own },
      input,
    });
  };
  return { gateway, config, kubectl };
}
