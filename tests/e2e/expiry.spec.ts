// Shells whose token expires while their owner is away. Only the sandbox can sign such short tokens.

import { SHELL_RULES } from "../support/cluster.ts";
import { expect, test } from "../support/fixtures.ts";
import { split } from "../support/replica-shells.ts";
import { now, resigned } from "../support/tokens.ts";

for (const killed of [false, true]) {
  const when = killed ? "and its gateway was killed" : "first";
  test(`an idle shell is gone after its grace though its token expired ${when}, and a job runs on @sandbox`, async ({
    ui,
    page,
    cluster,
    serve,
  }) => {
    const [gateway, user, pod] = await Promise.all([
      serve([killed ? "--session-grace=1s" : "--session-lock-grace=1s"]),
      cluster.user(SHELL_RULES),
      cluster.pod(),
    ]);
    ui = ui.at(gateway.url);
    await ui.shell(resigned(cluster, user.token, { exp: now() + 40 }), pod);
    const idle = await ui.run("echo $$");
    const busy = await split(ui);
    await ui.enter("echo be''gan; until [ -e /tmp/done ]; do sleep 0.1; done");
    await ui.shows(/began/);
    const standingBy = async (): Promise<number> =>
      Number(await cluster.exec("grep -l 'untouche[d]=' /proc/[0-9]*/cmdline | wc -l", pod));
    await expect.poll(standingBy).toBe(2);
    // An API server honours a token for a minute past its time, and no new exec must work.
    await cluster.kubectl(["delete", "rolebinding", user.name]);
    if (killed) await gateway.process.stop("SIGKILL");
    page.on("dialog", (dialog) => dialog.accept());
    await page.goto("about:blank");

    await expect.poll(() => cluster.hasProcess(idle, pod), { timeout: 60_000 }).toBe(false);
    expect(await cluster.hasProcess(busy, pod)).toBe(true);
    await cluster.exec("touch /tmp/done", pod);
    await expect.poll(() => cluster.hasProcess(busy, pod)).toBe(false);
    await expect.poll(standingBy).toBe(0);
  });
}
