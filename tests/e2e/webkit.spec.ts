// The main flows, in Safari's engine.

import { NAMESPACE } from "../support/cluster.ts";
import { expect } from "../support/fixtures.ts";
import { scripted } from "../support/operations.ts";
import { requireConfinement } from "../support/pods.ts";
import { KEY, test } from "../support/webkit.ts";

const { control, shift } = KEY;

test("a shell types, copies, pastes and outlives a reload, beside its log and a file that is edited", async ({
  tab,
  gateway,
  cluster,
}) => {
  requireConfinement(cluster);
  const [pod, { token }] = await Promise.all([scripted(cluster, "seq 3"), cluster.userWith("logs", "files")]);
  await tab.signIn(`${gateway.url}#/${cluster.name}/${NAMESPACE}/${pod}`, token);
  await tab.shows(/[#$]$/);
  expect(await tab.run("cd /tmp; echo old >f; echo $((6 * 7)) é日本")).toBe("42 é日本");
  await tab.press(...[..."echo keys"].map((key) => [key]), [KEY.enter]);
  await tab.shows(/^keys\n.*[#$]$/m);
  await tab.enter("clear; echo first second");
  await tab.shows(/^first second\n.*[#$]$/m);
  await tab.terminal("(it) => it.select(6, it.buffer.active.baseY, 6)");
  await tab.press([control, "c"], [control, shift, "v"]);
  await tab.shows(/[#$] second$/);

  await tab.click("Logs");
  await tab.reads("[role=log]", /1\s+2\s+3/);
  await tab.call("refresh");
  await tab.reads(".pane .state", /^Connected$/);
  await tab.reads("[role=log]", /1\s+2\s+3/);
  await tab.click("Close this pane");
  await tab.click("Files");
  await tab.click("f");
  await tab.focused(".cm-content");
  await tab.enter("new");
  await tab.click("Review and save…");
  await tab.click("Save");
  await expect.poll(() => cluster.exec("cat /tmp/f", pod)).toBe("new\nold\n");
});

test("a refusal is explained, and its Copy button copies", async ({ tab, gateway, cluster }) => {
  const { name, token } = await cluster.user([]);
  await tab.signIn(`${gateway.url}#/${cluster.name}/${NAMESPACE}/test-pod`, token);
  await tab.reads(".diagnosis[data-code=rbac-denied]", new RegExp(name));
  // As on plain HTTP.
  await tab.evaluate("delete Navigator.prototype.clipboard");
  await tab.click("Copy");
  await tab.press([control, shift, "k"]);
  await tab.focused(".palette [role=combobox]");
  await tab.press([control, "v"]);
  await tab.reads(".palette input", /RoleBinding/);
});
