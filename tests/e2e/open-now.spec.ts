// Seeing, watching and ending what other people have open.

import { once } from "node:events";
import WebSocket from "ws";
import { relayed, test } from "../support/audit.ts";
import { type Cluster, NAMESPACE, unique } from "../support/cluster.ts";
import { expect } from "../support/fixtures.ts";
import type { Gateway } from "../support/gateway.ts";
import { type Reply, bearer, send, subprotocol } from "../support/http.ts";
import { inspect } from "../support/look.ts";
import { toolLink } from "../support/operations.ts";
import { Ports, ask, startApp } from "../support/previews.ts";
import { Replicas } from "../support/replicas.ts";

/** The routes, as one user. */
function routes(gateway: Gateway, cluster: Cluster, token: string) {
  const call = (rest: string, method: string): Promise<Reply> =>
    send(gateway, `/api/clusters/${cluster.name}/sessions${rest}`, bearer(token), undefined, method);
  return {
    get: (query = ""): Promise<Reply> => call(query, "GET"),
    list: async (): Promise<{ id: string; kind: string }[]> => JSON.parse((await call("", "GET")).text).sessions,
    end: (id: unknown, query = ""): Promise<Reply> => call(`/${id}${query}`, "DELETE"),
  };
}

test("an administrator on one replica watches and ends a busy shell on another", async ({
  ui,
  colleague,
  serve,
  audit,
  cluster,
  token,
  defer,
}) => {
  const [{ all }, admin, other] = await Promise.all([
    Replicas.start((flags) => serve([...flags, ...audit.flags("on")]), defer),
    cluster.userWith("overseer"),
    cluster.userWith("shell"),
  ]);
  [ui, colleague] = [ui.at(all[0].url), colleague.at(all[1].url)];
  await ui.shell(token);
  const [pid, mark] = [await ui.run("echo $$"), `${100_000 + Math.floor(Math.random() * 800_000)}`];
  await ui.enter(`echo lo''oping; while :; do sleep ${mark}; done`);
  await ui.shows(/^looping$/m);
  const { session, recording } = await audit.line({ action: "exec", event: "start" });

  // The right to exec there is no right over other people's shells.
  const stranger = routes(all[2], cluster, other.token);
  expect(await stranger.list()).toEqual([]);
  expect((await stranger.get(`?namespace=${NAMESPACE}`)).status).toBe(403);
  expect((await stranger.end(session)).status).toBe(403);
  await audit.line({ action: "end-session", session, outcome: "denied", code: "sessions-denied" });
  await colleague.signIn(other.token, toolLink(ui, "sessions"));
  await expect(colleague.page.getByRole("alert")).toContainText("You may not list sessions.audit.porthole");
  await colleague.page.goto(`${colleague.url}#/${cluster.name}/!watch/${session}`);
  await expect(colleague.diagnosis).toHaveAttribute("data-code", "sessions-denied");
  await colleague.signOut();

  const { page } = colleague;
  await colleague.signIn(admin.token);
  await colleague.button("Open now").click();
  const row = page.getByRole("list", { name: "Open now" }).getByRole("listitem");
  await expect(row).toHaveText(/test-sa.*test-ns \/ test-pod.*Shell · since.*Busy/);
  await row.getByRole("link", { name: "Watch" }).click();
  await colleague.shows(/^looping$/m);
  await expect(colleague.button("Ask for the keyboard")).toHaveCount(0);
  await expect(ui.pane.locator(".prompt")).toHaveText(`Watching as an overseer: ${NAMESPACE}/${admin.name}.`);
  await audit.line({ action: "watch", session, overseer: true, user: expect.stringContaining(admin.name) });

  await page.getByRole("link", { name: "Open now" }).click();
  await expect(page.getByText("Looking…")).toBeHidden();
  await colleague.button("End…").click();
  await page.getByLabel("Message to its user").fill("<b>Change freeze</b>");
  await inspect(page, "open now");
  await page.keyboard.press("Enter");
  await expect(page.getByText("Nothing is open.")).toBeVisible();
  await expect(page.getByText(/^Ended: shell/)).not.toContainText("may remain");
  expect([await cluster.hasProcess(pid), (await cluster.exec("ps")).includes(mark)]).toEqual([false, false]);
  await expect(ui.pane.locator(".prompt")).toContainText(`${admin.name} closed it, saying “<b>Change freeze</b>”`);
  await ui.button("Details").click();
  await expect(ui.diagnosis.getByRole("heading", { level: 2 })).toContainText(`${admin.name} closed it, saying`);
  await expect(ui.diagnosis).not.toContainText(/failed|not reached|too long/);
  expect(recording).toBeDefined();
  const ended = { action: "end-session", outcome: "succeeded", message: "<b>Change freeze</b>" };
  await audit.line({ ...ended, session, recording });
  await colleague.button("Refresh").click();
  await expect(page.getByText(/^Ended: shell/)).toBeHidden();
  expect((await routes(all[2], cluster, admin.token).end(session)).status).toBe(404);
});

test("relays and previews are listed and ended, each verb by namespace", async ({ ui, serve, cluster }) => {
  const [app, user, admin, elsewhere] = await Promise.all([
    startApp(cluster),
    cluster.userWith("shell", "ports"),
    cluster.userWith("overseer"),
    cluster.user([{ resources: ["pods"], verbs: ["get"] }]),
  ]);
  const reader = await cluster.user([{ apiGroups: ["audit.porthole"], resources: ["sessions"], verbs: ["list"] }]);
  const binding = [
    unique("overseer"),
    "--clusterrole=cluster-admin",
    `--serviceaccount=${NAMESPACE}:${elsewhere.name}`,
  ];
  await cluster.kubectl(["-n", "default", "create", "rolebinding", ...binding]);
  const gateway = await serve();
  const as = (token: string): ReturnType<typeof routes> => routes(gateway, cluster, token);

  const ports = await Ports.signIn(ui.at(gateway.url), user.token, app.pod);
  const [origin, key] = [(await ports.open(app.port)).url(), await ports.key()];
  const exec = relayed(gateway, cluster, user.token, "sleep 60", false, app.pod);
  const url = `${gateway.url}clusters/${cluster.name}/api/v1/namespaces/${NAMESPACE}/pods/${app.pod}/portforward`;
  const headers = { "x-porthole-reason": "a%20look" };
  const forward = new WebSocket(`${url}?ports=${app.second}`, ["v4.channel.k8s.io", subprotocol(user.token)], {
    headers,
  });
  const closed = once(forward, "close");
  await expect.poll(() => as(reader.token).list()).toHaveLength(3);
  const open = (await as(reader.token).list()).toSorted((a, b) => a.kind.localeCompare(b.kind));
  const each = { user: expect.stringContaining(user.name), pod: app.pod, mayEnd: false, mayWatch: false };
  expect(open).toMatchObject([
    { ...each, kind: "exec", busy: null },
    { ...each, kind: "port-forward", ports: [app.second], reason: "a look" },
    { ...each, kind: "preview", ports: [app.port], busy: true },
  ]);

  expect(await as(elsewhere.token).list()).toEqual([]);
  for (const { token } of [reader, elsewhere, user]) expect((await as(token).end(open[0]?.id)).status).toBe(403);
  expect((await as(admin.token).end(open[0]?.id, "?message=a%0Ab")).status).toBe(400);
  const replies = await Promise.all(open.map(({ id }) => as(admin.token).end(id, "?message=Enough")));
  expect(replies.map(({ text }) => JSON.parse(text).mayRemain)).toEqual([expect.any(String), null, null]);
  expect(await as(admin.token).list()).toEqual([]);
  const told = `${admin.name} closed it, saying “Enough”`;
  expect(JSON.parse((await exec).status).message).toContain(told);
  expect(`${(await closed)[1]}`).toContain(told);
  await expect(ports.list).toContainText(told);
  expect((await ask(origin, key)).status).toBeGreaterThanOrEqual(400);
});
