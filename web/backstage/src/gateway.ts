// The gateway, as app-config.yaml describes it, and the user's token for each of its clusters.

import { configApiRef, useApi } from "@backstage/core-plugin-api";
import { kubernetesApiRef, kubernetesAuthProvidersApiRef } from "@backstage/plugin-kubernetes-react";
import { useMemo } from "react";

/** Each `cluster` is a name in Backstage. */
export interface Gateway {
  url: string;
  nameOf(cluster: string): string;
  tokenFor(cluster: string): Promise<string>;
}

/** It is undefined if the configuration names no gateway. */
export function useGateway(): Gateway | undefined {
  const config = useApi(configApiRef);
  const kubernetes = useApi(kubernetesApiRef);
  const providers = useApi(kubernetesAuthProvidersApiRef);
  return useMemo(() => {
    const url = config.getOptionalString("porthole.url");
    if (!url) return undefined;
    const renamed = config.getOptionalConfigArray("porthole.clusters") ?? [];
    return {
      url,
      nameOf: (cluster) => renamed.find((it) => it.getString("name") === cluster)?.getString("gatewayName") ?? cluster,
      async tokenFor(cluster) {
        const known = await kubernetes.getCluster(cluster);
        if (!known) throw new Error(`Backstage no longer has the cluster ${cluster}.`);
        const { authProvider, oidcTokenProvider } = known;
        const provider = authProvider === "oidc" ? `oidc.${oidcTokenProvider}` : authProvider;
        const { token } = await providers.getCredentials(provider);
        if (token) return token;
        throw new Error(
          `Backstage has no token of yours for ${cluster}, whose authProvider is ${authProvider}. ` +
            "A shell needs one that signs each user in: oidc, google or aks.",
        );
      },
    };
  }, [config, kubernetes, providers]);
}
