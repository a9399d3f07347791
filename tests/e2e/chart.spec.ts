// The Helm chart: rendered by real Helm, judged by the real API server, and run without a container engine.

import fs from "node:fs";
import path from "node:path";
import { CHART, Release, helm } from "../support/chart.ts";
import { NAMESPACE } from "../support/cluster.ts";
import { bearer } from "../support/http.ts";
import { metric } from "../support/metrics.ts";
import { VERSION, freePort } from "../support/programs.ts";
import { expect, test, whoami } from "../support/sign-in/fixtures.ts";
import { CLIENT } from "../support/sign-in/provider.ts";

const TOKEN = "etc/porthole/cluster/token";

async function ports(): Promise<{ http: number; peers: number; metrics: number }> {
  return { http: await freePort(), peers: await freePort(), metrics: await freePort() };
}

test("the chart passes Helm's lint, and has the gateway's version", async () => {
  const everything = {
    config: { previewDomain: "previews.example.test", recording: true },
    ingress: { host: "console.example.test" },
    httpRoute: { host: "console.example.test", parentRefs: [{ name: "public" }] },
    recordings: { existingClaim: "recordings" },
    networkPolicy: { metricsFrom: [{ podSelector: {} }], egress: [{ ports: [{ port: 443 }] }] },
    peers: { existingSecret: "own" },
  };
  const { code, stdout } = await helm(["lint", "--strict", CHART], everything);
  expect(code, stdout).toBe(0);
  const rendered = (await helm(["template", CHART], everything)).stdout;
  expect(rendered).toContain(`image: "localhost/porthole:${VERSION}"`);
  expect(rendered).not.toMatch(/kind: (Secret|Job)|ingressClassName/);
  const routes = rendered.split("\n---\n").filter((object) => object.includes("kind: HTTPRoute"));
  expect(routes.map((route) => /hostnames: (.*)/.exec(route)?.[1])).toEqual([
    '["console.example.test"]',
    '["*.previews.example.test"]',
  ]);
  for (const route of routes) expect(route).toMatch(/"name":"public"[^]*request: "0s"/);
});

test("the chart renders the same each time, as Argo CD needs", async () => {
  const [first, second] = [await helm(["template", CHART]), await helm(["template", CHART])];
  expect(first.stdout).toContain("kind: Secret");
  expect(second).toEqual(first);
});

test("values with no httpRoute, as --reuse-values keeps them from an older chart, still render", async () => {
  const { stdout, stderr } = await helm(["install", "porthole", CHART, "--dry-run=client"], { httpRoute: null });
  expect(stdout, stderr).toContain("port-forward service/porthole");
});

test("a bare off, which Helm reads as false, reaches the gateway as off", async () => {
  const config = { recording: false, durableShells: false, clusters: [{ name: "a", durableShells: false }] };
  const { stdout } = await helm(["template", CHART], { config });
  expect(stdout.match(/(recording|durableShells)\\": \\"off/g)).toHaveLength(3);
});

test("values that cannot work are refused by name", async () => {
  const impersonating = { name: "c", inCluster: true, mode: "impersonate", impersonate: { groupsClaim: "groups" } };
  for (const [values, words] of [
    [{ image: { repository: "" } }, "image.repository must name"],
    [{ replicaCount: 3 }, "replicaCount"],
    [{ ingress: { host: "a.test\n---\nkind: Pod" } }, "host"],
    [{ httpRoute: { host: "a.test" } }, "httpRoute.parentRefs must name"],
    [{ config: { clusters: [{ name: "c", notice: "x".repeat(170_000) }] } }, "config is over 160 KiB"],
    [{ config: { listen: "0.0.0.0:1" } }, "config.listen cannot be set"],
    [{ config: { recording: "required" } }, "recordings need a place that outlives a pod"],
    [{ config: { clusters: [impersonating] } }, "impersonate.users must list"],
    [{ config: { clusters: [impersonating] }, impersonate: { users: ["*"] } }, "impersonate.groups must list"],
  ] as const) {
    expect((await helm(["template", CHART], values)).stderr).toContain(words);
  }
});

test("two restricted replicas with no rights of their own serve a shell @sandbox", async ({
  cluster,
  token,
  ui,
  defer,
}) => {
  const release = await Release.prepare(cluster);
  const addresses = ["127.0.0.2", "127.0.0.3"];
  const values = {
    config: { basePath: "tools/", auditLog: "-", recording: "required" },
    recordings: { existingClaim: "recordings" },
    ports: await ports(),
  };
  const replicas = [];
  // The second is of an upgrade, so the two trust each other only if that kept the certificate.
  for (const bindAddress of addresses) {
    await release.install({ ...values, bindAddress });
    replicas.push(await release.start(addresses, defer));
  }
  const [first, second] = replicas as [(typeof replicas)[0], (typeof replicas)[0]];

  const { spec } = await release.template();
  expect(spec).toMatchObject({ terminationGracePeriodSeconds: 12 * 3600 + 60 });
  expect(JSON.stringify(spec)).toContain("--drain=43200s");
  expect(await release.admit(spec)).toContain("created");
  await expect(release.admit({ ...spec, securityContext: {} })).rejects.toThrow('violates PodSecurity "restricted');
  expect(spec).toMatchObject({ automountServiceAccountToken: false, enableServiceLinks: false });
  expect(fs.existsSync(path.join(first.root, TOKEN))).toBe(false);
  const rights = (account: string): Promise<string[]> =>
    cluster
      .kubectl(["auth", "can-i", "--list", `--as=system:serviceaccount:${release.namespace}:${account}`])
      .then((table) => table.split("\n").sort());
  expect(await rights(spec.serviceAccountName)).toEqual(await rights("nobody"));

  const { readinessProbe, livenessProbe } = spec.containers[0];
  for (const probe of [readinessProbe, livenessProbe]) {
    expect((await fetch(new URL(probe.httpGet.path, first.gateway.url))).status).toBe(200);
  }
  const own = ui.at(first.gateway.url, "in-cluster");
  await own.shell(token);
  expect(await own.run("echo $((6 * 7))")).toBe("42");
  expect(await metric(first.gateway, "porthole_sessions")).toBe(1);
  const audited = (): unknown[] =>
    first.gateway.process.stdout
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  await expect.poll(audited).toContainEqual(expect.objectContaining({ action: "exec", pod: "test-pod" }));
  expect(fs.readdirSync(path.join(first.root, "var/lib/porthole/recordings"))).toContain("in-cluster");

  // Only the replica that issued a handle knows it.
  const body = JSON.stringify({ cluster: "in-cluster", token });
  const { handle } = await (await fetch(`${first.gateway.url}api/handles`, { method: "POST", body })).json();
  const pods = `${second.gateway.url}clusters/in-cluster/api/v1/namespaces/${NAMESPACE}/pods`;
  expect((await fetch(pods, { headers: bearer(handle) })).status).toBe(200);
});

test("a mistake in an upgrade stops only the new pod, and the Job replaces no key @sandbox", async ({
  cluster,
  defer,
}) => {
  const release = await Release.prepare(cluster);
  const values = { bindAddress: "127.0.0.1", ports: await ports() };
  await release.install(values);
  const old = await release.template();
  await release.install({ ...values, config: { maxSesions: 5 } });
  await expect(release.start(["127.0.0.1"], defer)).rejects.toThrow("maxSesions: unknown key");
  const { gateway } = await release.start(["127.0.0.1"], defer, old);
  expect((await fetch(`${gateway.url}readyz`)).status).toBe(200);

  const job = await release.jobSpec();
  expect(await release.admit(job)).toContain("created");
  const account = `--as=system:serviceaccount:${release.namespace}:${job.serviceAccountName}`;
  await expect(release.kubectl("get", "secret/other", account)).rejects.toThrow("Forbidden");
  await release.kubectl("patch", "secret/porthole-peer-tls", "--patch", '{"data":{"ca.crt":null}}');
  expect(await release.runJob()).toMatchObject({ code: 1, stderr: expect.stringContaining("it lacks ca.crt") });
});

test("to impersonate, the pod gets a token for just the listed names @sandbox", async ({
  cluster,
  company,
  provider,
  defer,
}) => {
  const release = await Release.prepare(cluster);
  await release.kubectl("create", "configmap", "company", `--from-file=ca.crt=${company.file}`);
  const impersonate = { usernameClaim: "email", usernamePrefix: "sso:", groupsClaim: "groups", groupsPrefix: "sso:" };
  await release.install({
    bindAddress: "127.0.0.1",
    ports: await ports(),
    config: {
      signIns: [{ name: "sso", issuer: provider.issuer, clientId: CLIENT, certificateAuthority: "../company/ca.crt" }],
      clusters: [{ name: "c", inCluster: true, signIn: "sso", mode: "impersonate", impersonate }],
    },
    impersonate: { users: ["sso:ann@example.test"], groups: ["sso:developers"] },
    volumes: [{ name: "company", configMap: { name: "company" } }],
    volumeMounts: [{ name: "company", mountPath: "/etc/porthole/company", readOnly: true }],
  });
  expect(await release.admit((await release.template()).spec)).toContain("created");
  const { gateway, root } = await release.start(["127.0.0.1"], defer);
  await expect.poll(() => whoami(gateway, provider.mint("ann"))).toBe("sso:ann@example.test");
  expect(await whoami(gateway, provider.mint("bob"))).toBe("403 cannot-impersonate");
  expect(await whoami(gateway, provider.mint("ann", { groups: ["admins"] }))).toBe("403 cannot-impersonate");
  const stolen = fs.readFileSync(path.join(root, TOKEN), "utf8");
  await expect(cluster.kubectl(["--token", stolen, "get", "pods"])).rejects.toThrow("Forbidden");
});

test("ingress and policies are valid, and any text in a value stays text @sandbox", async ({ cluster, defer }) => {
  const text = `a: "b' \\ #{{ fail }} é😀\n---\nkind: Secret\r\n\u2028- c\t`;
  // The API server itself takes this character for a line break, so only the configuration can carry it.
  const notice = `${text}\u0085---\u0085end`;
  const [texts, peer] = [{ note: text }, { namespaceSelector: { matchLabels: { team: "yes" } } }];
  const release = await Release.prepare(cluster);
  await release.install({
    bindAddress: "127.0.0.1",
    ports: await ports(),
    config: {
      basePath: "/tools",
      previewDomain: "previews.example.test:8443",
      clusters: [{ name: "c", inCluster: true, notice }],
    },
    ingress: { host: "console.example.test", tlsSecret: "123", annotations: texts },
    networkPolicy: { from: [peer], egress: [{ ports: [{ port: 6443 }] }] },
    serviceAccount: { annotations: texts },
    podAnnotations: texts,
    podLabels: { version: "1.0", "app.kubernetes.io/name": "other" },
    env: [{ name: "NOTE", value: text }],
  });
  const annotated = { metadata: { annotations: texts } };
  expect(await release.get("serviceaccount/porthole")).toMatchObject(annotated);
  expect(await release.get("deployment/porthole")).toMatchObject({
    spec: { template: { ...annotated, spec: { containers: [{ env: [{ value: text }] }] } } },
  });
  const rule = (host: string, path: string): object => ({ rules: [{ host, http: { paths: [{ path }] } }] });
  expect(await release.get("ingress/porthole")).toMatchObject({
    ...annotated,
    spec: { ...rule("console.example.test", "/tools"), tls: [{ secretName: "123" }] },
  });
  const previews = await release.get<typeof annotated>("ingress/porthole-previews");
  expect(previews).toMatchObject({ spec: rule("*.previews.example.test", "/") });
  expect(previews.metadata.annotations.note).toBeUndefined();
  const replicas = { podSelector: { matchLabels: { "app.kubernetes.io/instance": "porthole" } } };
  expect(await release.get("networkpolicy/porthole")).toMatchObject({
    spec: { policyTypes: ["Ingress", "Egress"], ingress: [{ from: [peer] }, { from: [replicas] }] },
  });

  const { gateway } = await release.start(["127.0.0.1"], defer);
  expect(await (await fetch(`${gateway.url}config.json`)).json()).toMatchObject({ clusters: [{ notice }] });
});
