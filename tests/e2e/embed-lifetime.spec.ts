// What a portal's route changes and reloads do to shells and commands.

import type { Page } from "@playwright/test";
import { NAMESPACE, unique } from "../support/cluster.ts";
import { expect } from "../support/fixtures.ts";
import { inspect } from "../support/look.ts";
import { Wire } from "../support/network.ts";
import { occupy, terminal, test } from "../support/portal.ts";

/** Puts a new element in place of any other in one task, as a framework does. */
function render(page: Page, attributes: Record<string, string>): Promise<void> {
  const settings = { namespace: NAMESPACE, pod: "test-pod", ...attributes };
  return page.evaluate(
    (settings) => document.body.replaceChildren(Object.assign(document.createElement("porthole-terminal"), settings)),
    settings,
  );
}

test("a route change keeps the shell and its job, and close() ends them even after a removal", async ({
  portal,
  page,
  cluster,
}) => {
  await portal.show(terminal());
  const shell = portal.find();
  await shell.enterShell();
  await shell.run("kept=yes");
  const isBack = async (): Promise<void> => {
    await expect.poll(async () => (await shell.events("ready")).at(-1)).toMatchObject({ resumed: true });
    await shell.reaches("connected");
    await shell.shows(/kept=yes/);
  };
  const job = await occupy(shell, cluster);

  const first = await shell.element.elementHandle();
  await first?.evaluate((element) => element.remove());
  await expect.poll(() => first?.evaluate((element) => Reflect.get(element, "state"))).toBe("detached");
  await first?.evaluate((element) => document.body.append(element));
  await isBack();

  await render(page, {});
  await isBack();

  // A router keeps the element, and changes its attributes.
  await shell.act((element) => (element.command = "echo elsewhere"));
  await shell.shows(/^elsewhere$/);
  await shell.act((element) => (element.command = undefined));
  await isBack();
  expect(await job.runs()).toBe(true);

  await shell.act(async (element) => {
    element.remove();
    await new Promise((resolve) => element.addEventListener("state", resolve));
    await element.close();
  });
  expect(await job.runs()).toBe(false);
  await render(page, {});
  await shell.prompt();
  expect(await shell.events("ready")).toMatchObject([{ resumed: false }]);
});

test("a close() that cannot hang up says so, and a reload finds the shell", async ({
  portal,
  page,
  cluster,
  allowing,
  defer,
}) => {
  const wire = await Wire.to(allowing.port, defer);
  await portal.show(terminal(), wire.url);
  const shell = portal.find();
  await shell.enterShell();
  const job = await occupy(shell, cluster);
  wire.down();
  await shell.reaches("reconnecting");
  await shell.act((element) => element.close());
  expect(await shell.events("error")).toMatchObject([{ diagnosis: { code: "embed-close" } }]);

  wire.restore();
  await page.reload();
  await expect.poll(() => shell.events("ready")).toMatchObject([{ resumed: true }]);
  await shell.act((element) => element.close());
  expect(await job.runs()).toBe(false);
});

test("a command runs once, through reloads, route changes and a gateway that forgets it", async ({
  portal,
  page,
  cluster,
  serve,
}) => {
  const file = `/tmp/${unique("runs")}`;
  const command = `echo ran >> ${file}; echo waiting; read word; echo got $word; exit 3`;
  const flags = ["--allow-origin", portal.site.origin];
  const gateway = await serve(flags);
  const schemes = `<meta name="color-scheme" content="light dark">`;
  await portal.show(`${schemes}<main>${terminal(`pod="test-pod" command="${command}"`)}</main>`, gateway.url);
  const shell = portal.find();
  await shell.shows(/waiting/);
  await page.reload();
  await shell.shows(/waiting/);
  await shell.act((element) => element.send("this\r"));
  const showsResult = async (): Promise<void> => {
    await expect.poll(() => shell.events("exit")).toMatchObject([{ code: 3 }]);
    await expect(shell.status).toHaveText("Exited with code 3");
    await expect(shell.button("Run again")).toBeVisible();
  };
  await showsResult();

  for (const again of [() => page.reload(), () => page.reload(), () => render(page, { command })]) {
    await again();
    await showsResult();
    await shell.shows(/got this/);
    expect(await shell.events("ready")).toMatchObject([{ resumed: true }]);
  }
  await gateway.process.stop();
  await serve([...flags, `--listen=127.0.0.1:${gateway.port}`]);
  await page.reload();
  await showsResult();
  await shell.act((element) => element.close());
  await page.reload();
  await showsResult();
  await inspect(page, "a command's result");
  expect(await cluster.exec(`cat ${file}`)).toBe("ran\n");

  await shell.button("Run again").click();
  await shell.shows(/waiting/);
  await shell.act((element) => element.close());
  await page.reload();
  await expect(shell.status).toHaveText("Result not known");
  await expect(shell.button("Run again")).toBeVisible();
  expect(await cluster.exec(`cat ${file}`)).toBe("ran\nran\n");
});
