// Typing, and opening a shell, over 150 ms of round trip and 10 Mbit/s.

import { X509Certificate, createHash } from "node:crypto";
import fs from "node:fs";
import { kubectlShell, mosh, plainPage, timeToPrompt } from "../support/baselines.ts";
import { inTurns, median, ratio, report, spread } from "../support/bench.ts";
import { NAMESPACE } from "../support/cluster.ts";
import { Console } from "../support/console.ts";
import { test as base } from "../support/fixtures.ts";
import { certificate } from "../support/network.ts";
import { SlowLink } from "../support/slow-link.ts";
import { inPage, ofProgram, typeTrace } from "../support/typing.ts";

/** A key that is shown within this many milliseconds counts as shown at once. */
const AT_ONCE = 50;

const test = base.extend<{ link: SlowLink; farServer: string }>({
  link: ({ defer }, use) => use(new SlowLink(150, 10e6, defer)),
  farServer: async ({ link, cluster }, use) =>
    use(`https://127.0.0.1:${await link.to(Number(new URL(cluster.server).port))}`),
});

test("typing on a slow link", async ({ ui, page, browser, link, farServer, gateway, cluster, token, defer }) => {
  test.setTimeout(600_000);
  await ui.at(`http://127.0.0.1:${await link.to(gateway.port)}/`).shell(token);
  const porthole = await typeTrace(await inPage(page));

  const other = await browser.newPage({ ignoreHTTPSErrors: true });
  await other.goto(await plainPage(farServer, token, { cols: 80, rows: 24 }, defer));
  await other.locator(".xterm-rows", { hasText: "#" }).waitFor();
  const plain = await typeTrace(await inPage(other));
  await other.close();

  const client = await mosh(cluster, token, link, defer);
  const terminal = ofProgram(client);
  await client.until(() => client.stdout.includes("#"));
  const all = { Porthole: porthole, "plain page": plain, mosh: await typeTrace(terminal) };

  for (const place of ["prompt", "vi"] as const) {
    for (const [name, waits] of Object.entries(all)) report(`  ${name}`, spread(waits[place], "ms"));
    ratio(`key to character, ${place}, over the plain page`, [median(porthole[place])], [median(plain[place])], {
      most: 0.2,
    });
  }
  const [ours = 0, , theirs = 0] = Object.values(all).map(
    (it) => [...it.prompt, ...it.vi].filter((wait) => wait <= AT_ONCE).length,
  );
  const keys = porthole.prompt.length + porthole.vi.length;
  report("keys shown at once", `${ours} of ${keys}`, { words: `mosh's ${theirs}`, met: ours >= theirs });
});

test("from a pod's link to its prompt on a slow link", async ({
  playwright,
  launchOptions,
  link,
  farServer,
  serve,
  cluster,
  token,
  defer,
}) => {
  const { cert, key } = await certificate();
  const url = `https://127.0.0.1:${await link.to((await serve(["--tls-cert", cert, "--tls-key", key])).port)}/`;
  // A browser caches nothing from a site whose certificate it only ignores.
  const publicKey = new X509Certificate(fs.readFileSync(cert)).publicKey.export({ type: "spki", format: "der" });
  const trust = `--ignore-certificate-errors-spki-list=${createHash("sha256").update(publicKey).digest("base64")}`;
  const browser = await playwright.chromium.launch({ ...launchOptions, args: [trust] });
  defer(() => browser.close());
  const context = await browser.newContext();
  await new Console(await context.newPage(), url, cluster.name).signIn(token);

  const exec = kubectlShell(cluster, token, `--server=${farServer}`);
  const measures = {
    Porthole: async (): Promise<number> => {
      const page = await context.newPage();
      await page.goto(`${url}#/${cluster.name}/${NAMESPACE}/test-pod`, { waitUntil: "commit" });
      const prompted = await page.waitForFunction(() => {
        const roots = [...document.querySelectorAll("*")].map((it) => it.shadowRoot);
        return roots.some((it) => it?.querySelector(".xterm-rows")?.textContent.includes("#")) && performance.now();
      });
      const time = Number(await prompted.jsonValue());
      await page.keyboard.type("exit\n");
      await page.getByText("The process exited").waitFor();
      await page.waitForTimeout(500);
      await page.close();
      return time;
    },
    kubectl: () => timeToPrompt(exec),
  };
  // These fill both caches.
  await measures.kubectl();
  await measures.Porthole();
  const times = await inTurns(7, "ms", measures);
  ratio("link to prompt, over kubectl exec -it", times.Porthole, times.kubectl, { most: 1 });
});
