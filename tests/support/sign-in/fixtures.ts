// A company's provider and clusters, and gateways that are configured for them.

import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import type { Page } from "@playwright/test";
import { Cluster, NAMESPACE, SHELL_RULES, unique } from "../cluster.ts";
import type { Console } from "../console.ts";
import { test as base, expect } from "../fixtures.ts";
import type { Gateway } from "../gateway.ts";
import { bearer, send } from "../http.ts";
import { scratch } from "../network.ts";
import { Authority } from "./authority.ts";
import { Concierge } from "./concierge.ts";
import { CLIENT, Provider, SECRET } from "./provider.ts";

const RBAC = "rbac.authorization.k8s.io";

interface PerWorker {
  /** The company's CA, and a file that holds it. */
  company: { authority: Authority; file: string };
  provider: Provider;
  /** A second sandbox, which trusts the provider and has a Concierge behind its API server. */
  own: { cluster: Cluster; concierge: Concierge };
  /** For `cluster`, which trusts neither: a token that may impersonate, and the Concierge's proxy. */
  managed: { token: string; proxy: Concierge };
}

interface PerTest {
  /** Entries for a configuration file. */
  entries: { signIn: object; impersonate: object; viaProxy: object };
  /** Starts a gateway on a file with these clusters. The sign-in "sso" is the provider's, with `changes`. */
  fleet: (clusters: object[], changes?: object, ...flags: string[]) => Promise<Gateway>;
}

export const test = base.extend<PerTest, PerWorker>({
  company: [
    async ({}, use) => {
      const [authority, folder] = [
        await Authority.create("company"),
        fs.mkdtempSync(path.join(os.tmpdir(), "porthole-")),
      ];
      fs.writeFileSync(`${folder}/ca.crt`, authority.pem);
      await use({ authority, file: `${folder}/ca.crt` });
      fs.rmSync(folder, { recursive: true });
    },
    { scope: "worker" },
  ],
  provider: [
    async ({ company }, use) => {
      const provider = await Provider.start(company.authority);
      await use(provider);
      provider.stop();
    },
    { scope: "worker" },
  ],
  own: [
    async ({ company, provider }, use) => {
      const flags = {
        "client-ca-file": company.file,
        "oidc-ca-file": company.file,
        "oidc-issuer-url": provider.issuer,
        "oidc-client-id": CLIENT,
        "oidc-username-claim": "email",
        "oidc-groups-claim": "groups",
        "oidc-groups-prefix": "sso:",
      };
      const cluster = await Cluster.start(
        Object.entries(flags).map(([name, value]) => `--api-server-flag=--${name}=${value}`),
      );
      const concierge = await Concierge.start(company.authority, provider);
      await cluster.apply(...developers(), ...aggregated(concierge));
      await cluster.kubectl([
        "wait",
        "--for=condition=Available",
        "--timeout=120s",
        `apiservice/v1alpha1.${concierge.group}`,
      ]);
      // The API server reads the provider's keys some time after it starts.
      const accepted = (): Promise<string> =>
        cluster.kubectl(["--token", provider.mint("early"), "get", "pods"]).catch(String);
      await expect.poll(accepted, { timeout: 60_000 }).toContain("test-pod");
      await use({ cluster, concierge });
      concierge.stop();
      await cluster.stop();
    },
    { scope: "worker", timeout: 180_000 },
  ],
  managed: [
    async ({ cluster, provider }, use) => {
      const { name, token } = await cluster.user([]);
      const rule = { apiGroups: [""], resources: ["users", "groups"], verbs: ["impersonate"] };
      await cluster.apply(
        ...developers(),
        ...role("ClusterRole", [rule], { kind: "ServiceAccount", name, namespace: NAMESPACE }),
      );
      const proxy = await Concierge.start(await Authority.create("impersonation"), provider, "suffix.example.test");
      proxy.behind = { cluster, token };
      await use({ token, proxy });
      proxy.stop();
    },
    { scope: "worker", timeout: 180_000 },
  ],
  entries: async ({ cluster, company, provider, managed: { token, proxy } }, use) => {
    const common = { signIn: "sso", namespace: NAMESPACE };
    await use({
      signIn: {
        name: "sso",
        label: "Example SSO",
        issuer: provider.issuer,
        clientId: CLIENT,
        clientSecretFile: write(`${SECRET}\r\n`),
        certificateAuthority: company.file,
      },
      impersonate: {
        name: "c",
        ...common,
        ...address(cluster),
        mode: "impersonate",
        impersonate: mapping(write(token)),
      },
      viaProxy: {
        name: "c",
        ...common,
        server: `https://127.0.0.1:${proxy.port}`,
        certificateAuthority: write(proxy.ca),
        mode: "pinniped",
        pinniped: { authenticator: "company", apiGroupSuffix: "suffix.example.test" },
      },
    });
  },
  fleet: async ({ serve, entries }, use) => {
    await use((clusters, changes = {}, ...flags) =>
      serve(["--config", write({ signIns: [{ ...entries.signIn, ...changes }], clusters }), ...flags]),
    );
  },
  ignoreHTTPSErrors: true,
});

export { expect };

/** Writes text, or an object as JSON, to a new file, and gives its path. */
export function write(content: string | object): string {
  const file = path.join(scratch(), "file");
  fs.writeFileSync(file, typeof content === "string" ? content : JSON.stringify(content, null, 1));
  return file;
}

/** The keys that lead to `cluster`. */
export function address(cluster: Cluster): object {
  return { server: cluster.server, certificateAuthorityData: Buffer.from(cluster.ca).toString("base64") };
}

/** The settings of the mode impersonate. */
export function mapping(tokenFile: string): object {
  return { tokenFile, usernameClaim: "email", usernamePrefix: "sso:", groupsClaim: "groups", groupsPrefix: "sso:" };
}

/** Whom the real API server takes a caller for, or else the code of the refusal. */
export async function whoami(gateway: Gateway, token: string, cluster = "c", headers: object = {}): Promise<string> {
  const review = JSON.stringify({ apiVersion: "authentication.k8s.io/v1", kind: "SelfSubjectReview" });
  const path = `/clusters/${cluster}/apis/authentication.k8s.io/v1/selfsubjectreviews`;
  const reply = await send(gateway, path, { ...bearer(token), "content-type": "application/json", ...headers }, review);
  return reply.status === 201
    ? JSON.parse(reply.text).status.userInfo.username
    : `${reply.status} ${reply.headers["x-porthole-source"]}`;
}

/** Fills in the provider's form. */
export async function chooseAccount(page: Page, name: string): Promise<void> {
  await page.getByLabel("Account").fill(name);
  await page.keyboard.press("Enter");
}

/** Opens a link to a shell, signs in at the provider, and waits for the prompt. */
export async function shellAs(ui: Console, name: string): Promise<void> {
  await ui.page.goto(ui.url + ui.link("test-pod"));
  await ui.button("Sign in with Example SSO").click();
  await chooseAccount(ui.page, name);
  await ui.prompt();
}

/** Signs in at the provider, and waits for the pods. */
export async function signInAs(ui: Console, name: string): Promise<void> {
  await ui.page.goto(ui.url);
  await ui.button("Sign in with Example SSO").click();
  await chooseAccount(ui.page, name);
  await expect(ui.page.getByRole("link", { name: "test-pod", exact: true })).toBeVisible();
}

/** A role and its binding. */
export function role(kind: "Role" | "ClusterRole", rules: object[], subject: object): object[] {
  const [metadata, apiVersion] = [{ name: unique("role") }, `${RBAC}/v1`];
  return [
    { apiVersion, kind, metadata, rules },
    {
      apiVersion,
      kind: `${kind}Binding`,
      metadata,
      roleRef: { apiGroup: RBAC, kind, ...metadata },
      subjects: [subject],
    },
  ];
}

function developers(): object[] {
  return role(
    "Role",
    SHELL_RULES.map((rule) => ({ apiGroups: [""], ...rule })),
    { kind: "Group", name: "sso:developers" },
  );
}

/** What puts `concierge` behind an API server, open to anyone as the real one is. */
function aggregated({ group, port }: Concierge): object[] {
  const rule = { apiGroups: [group], resources: ["tokencredentialrequests"], verbs: ["create"] };
  const service = { name: "concierge", namespace: NAMESPACE, port };
  return [
    ...role("ClusterRole", [rule], { kind: "Group", name: "system:unauthenticated" }),
    {
      apiVersion: "v1",
      kind: "Service",
      metadata: { name: service.name },
      spec: { type: "ExternalName", externalName: "127.0.0.1" },
    },
    {
      apiVersion: "apiregistration.k8s.io/v1",
      kind: "APIService",
      metadata: { name: `v1alpha1.${group}` },
      spec: {
        group,
        version: "v1alpha1",
        service,
        insecureSkipTLSVerify: true,
        groupPriorityMinimum: 100,
        versionPriority: 1,
      },
    },
  ];
}
