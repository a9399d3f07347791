// All of it together: a portal, a proxy, a long token, the audit log and recordings.

import { Library, AuditLog, relayed } from "../support/audit.ts";
import { NAMESPACE } from "../support/cluster.ts";
import { expect } from "../support/fixtures.ts";
import { bearer } from "../support/http.ts";
import { HOST, UPGRADE, nginx } from "../support/network.ts";
import { Portal, terminal, test } from "../support/portal.ts";
import { longToken } from "../support/tokens.ts";

test("a portal behind nginx opens a shell with a long token, survives a reload, and is audited", async ({
  ui,
  page,
  site,
  serve,
  cluster,
  defer,
}) => {
  const [audit, token] = [new AuditLog(), await longToken(cluster, 16_000)];
  expect(token.length).toBeGreaterThanOrEqual(16_000);
  const gateway = await serve([
    "--base-path=/tools/porthole",
    "--allow-origin",
    site.origin,
    ...audit.flags("required"),
  ]);
  const location = `location /tools/porthole/ { proxy_pass http://127.0.0.1:${gateway.port}; ${UPGRADE} ${HOST} }`;
  const url = `http://127.0.0.1:${await nginx(location, defer)}/tools/porthole/`;
  // With its default buffers, nginx does refuse this token in a header.
  expect((await fetch(`${url}healthz`, { headers: bearer(token) })).status).toBe(400);

  const portal = await Portal.start(ui.at(url), site, token);
  await portal.show(terminal('id="main" pod="test-pod"') + terminal('id="spare" pod="test-pod"'));
  const [shell, spare] = [portal.find("#main"), portal.find("#spare")];
  await shell.enterShell();
  await expect(shell.pane.locator(".recorded")).toHaveText("Recorded");
  expect(await shell.run("kept=$((6 * 7)); echo before $kept")).toBe("before 42");
  await spare.prompt();
  expect(await portal.stored()).not.toMatch(/eyJhbGci|porthole-handle/);

  await page.reload();
  await Promise.all([shell.prompt(), spare.prompt()]);
  expect(await shell.events("ready")).toMatchObject([{ resumed: true }]);
  // One element's end must not take the other's handle or shell with it.
  await spare.act((element) => (element.remove(), element.close()));
  await audit.line({ action: "exec", event: "end" });
  await shell.enterShell();
  expect(await shell.run("echo after $kept")).toBe("after 42");
  await shell.enter("exit 5");
  await expect.poll(() => shell.events("exit")).toMatchObject([{ code: 5 }]);
  expect(await shell.events("error")).toEqual([]);

  const who = { user: `system:serviceaccount:${NAMESPACE}:test-sa`, cluster: cluster.name, pod: "test-pod" };
  const { id, session, recording } = await audit.line({ ...who, action: "exec", event: "end", exitCode: 5 });
  await audit.line({ ...who, action: "exec", event: "start", id, address: "127.0.0.1" });
  await audit.line({ ...who, action: "resume", session });
  expect(audit.lines({ action: "exec", event: "start" })).toHaveLength(2);
  const cast = await new Library(gateway, cluster, await cluster.token("test-sa")).cast(recording);
  expect(cast.output).toMatch(/before 42[^]*after 42/);
});

test("a console in a portal replays a recording", async ({ ui, site, serve, cluster, token }) => {
  const audit = new AuditLog();
  const gateway = await serve(["--allow-origin", site.origin, ...audit.flags("on")]);
  await relayed(gateway, cluster, token, "echo re''played");
  await audit.line({ event: "end" });
  const portal = await Portal.start(ui.at(gateway.url), site, token);
  portal.trustedTypes = false;
  await portal.show(`<porthole-console namespace="${NAMESPACE}"></porthole-console>`);
  const all = portal.find("porthole-console");
  await all.button("Recordings").click();
  await all.button("Replay").click();
  await expect(all.element.locator(".ap-term")).toContainText("replayed");
});
