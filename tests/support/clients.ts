// A gateway as Kubernetes clients reach it. kubectl sends a token only over TLS.

import { type Cluster, NAMESPACE } from "./cluster.ts";
import type { Gateway } from "./gateway.ts";
import { certificate, kubeconfig, scratch } from "./network.ts";
import { type Finished, Process, provided, run } from "./programs.ts";

interface Options {
  token?: string;
  spdy?: boolean;
}

export type Kubectl = (args: string[], options?: Options & { input?: string | Buffer }) => Promise<Finished>;

export interface Clients {
  gateway: Gateway;
  /** The file of the gateway's authority. */
  ca: string;
  /** Writes a kubeconfig that leads through the gateway, and gives its path. */
  config: (token?: string) => string;
  kubectl: Kubectl;
  /** Starts a kubectl that runs until it is stopped. */
  start: (args: string[], options?: Options) => Process;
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
  const env = ({ token, spdy = false }: Options): NodeJS.ProcessEnv => ({
    ...process.env,
    KUBECONFIG: config(token),
    KUBECACHEDIR,
    KUBECTL_REMOTE_COMMAND_WEBSOCKETS: `${!spdy}`,
    KUBECTL_PORT_FORWARD_WEBSOCKETS: `${!spdy}`,
  });
  const program = provided("PORTHOLE_TEST_KUBECTL");
  return {
    gateway,
    ca,
    config,
    kubectl: (args, { input, ...options } = {}) =>
      run(program, ["-n", NAMESPACE, ...args], { env: env(options), input }),
    start: (args, options = {}) => new Process(program, ["-n", NAMESPACE, ...args], { env: env(options) }),
  };
}
