// Origins that are neither HTTPS nor loopback. The browser maps their names to loopback.

import { Console } from "../support/console.ts";
import { expect } from "../support/fixtures.ts";
import { Portal, terminal, test } from "../support/portal.ts";

test("on plain HTTP neither the page nor an element takes a token, unless that is allowed", async ({
  ui,
  playwright,
  launchOptions,
  serve,
  site,
  token,
  defer,
}) => {
  const args = ["--host-resolver-rules=MAP *.test 127.0.0.1"];
  const browser = await playwright.chromium.launch({ ...launchOptions, args });
  defer(() => browser.close());
  const page = await browser.newPage();
  const origins = ["--allow-origin", `http://console.test,${site.origin}`];
  const [strict, allowing] = await Promise.all([serve(origins), serve([...origins, "--allow-plain-http"])]);
  const url = ({ port }: { port: number }): string => `http://console.test:${port}/`;

  await page.goto(url(strict));
  await expect(page.getByRole("status")).toContainText("--allow-plain-http");
  await expect(page.getByLabel("Token", { exact: true })).toHaveCount(0);

  const portal = await Portal.start(new Console(page, url(strict), ui.cluster), site, token);
  await portal.show(terminal());
  await expect.poll(() => portal.find().events("error")).toMatchObject([{ diagnosis: { code: "embed-plain-http" } }]);
  expect(portal.asks).toEqual([]);
  await portal.show(terminal(), url(allowing));
  await portal.find().prompt();
});
