// Much output in a browser: Porthole beside a plain xterm.js page, ttyd, and a client that draws nothing.

import { setTimeout } from "node:timers/promises";
import { BareBrowser } from "../support/bare-browser.ts";
import { plainPage, ttyd } from "../support/baselines.ts";
import { inTurns, ratio, seconds } from "../support/bench.ts";
import { type Cluster, NAMESPACE } from "../support/cluster.ts";
import { test as base, expect } from "../support/fixtures.ts";
import { Wire, certificate } from "../support/network.ts";
import { Shell } from "../support/shells.ts";

const LOG = "/tmp/coloured.log";

/** 100 MB of a web service's log, the same each time, with a random request id in each line. */
function colouredLog(): string {
  let state = 1;
  const random = (below: number): number => (state = (state * 48271) % 0x7fffffff) % below;
  const pick = (words: string[]): string => words[random(words.length)] ?? "";
  const lines: string[] = [];
  for (let [size, time] = [0, Date.UTC(2026, 0)]; size < 100e6; size += lines.at(-1)?.length ?? 0) {
    const level = pick(["32m INFO", "32m INFO", "32m INFO", "34mDEBUG", "33m WARN", "31mERROR"]);
    const request = `${pick(["GET", "GET", "PUT", "POST"])} /api/${pick(["items", "orders", "users", "carts"])}/${random(9999)}`;
    const fields = `status=${pick(["200", "200", "201", "404"])} took=${random(300)}ms id=${random(1 << 30).toString(16)}`;
    lines.push(
      `\x1b[2m${new Date((time += random(10))).toISOString()}\x1b[0m \x1b[${level}\x1b[0m ${request} ${fields}\n`,
    );
  }
  return lines.join("");
}

/** A shell in a page. */
class Page {
  #commands = 0;

  constructor(readonly browser: BareBrowser) {}

  /** Evaluates `code`, in which `term` is the page's xterm.js. */
  async #with(code: string): Promise<unknown> {
    const term = "it.closest('.widget')?.terminal ?? window.term";
    return (await this.browser.with(".xterm-screen", `((term) => ${code})(${term})`)).value;
  }

  size(): Promise<unknown> {
    return this.#with("({ cols: term.cols, rows: term.rows })");
  }

  /** Types, and waits for the frame that draws a line which ends in `prompt`. */
  async type(keys: string, prompt = `${this.#commands}>`): Promise<void> {
    await this.#with(`new Promise((drawn, failed) => {
      const line = ({ active } = term.buffer) => active.getLine(active.baseY + active.cursorY).translateToString(true);
      const look = () => line().trimEnd().endsWith(${JSON.stringify(prompt)}) && drawn(watcher.dispose());
      setTimeout(() => failed(Error(location.href + " ends in " + line())), 45000);
      const watcher = term.onRender(look);
      look();
      term._core.coreService.triggerDataEvent(${JSON.stringify(keys)}, true);
    })`);
  }

  /** Enters a command, after which the prompt is a new one. Waits for that if `toEnd`. */
  enter(command: string, toEnd = true): Promise<void> {
    // Ctrl-C can cut the output after an ESC, and then only another ESC keeps the prompt from being swallowed.
    return this.type(`PS1='\\e[m'${++this.#commands}'>'; ${command}\r`, toEnd ? undefined : "");
  }
}

interface Fixtures {
  open: (url: string, token?: string) => Promise<Page>;
}

const test = base.extend<Fixtures, { log: void }>({
  log: [
    async ({ cluster }, use) => {
      await cluster.kubectl(["exec", "-i", "test-pod", "--", "sh", "-c", `cat > ${LOG}`], colouredLog());
      await use();
      await cluster.exec(`rm ${LOG}`);
    },
    { scope: "worker", auto: true },
  ],
  open: async ({ defer }, use) => {
    await use(async (url, token) => {
      const browser = new BareBrowser(["--ignore-certificate-errors", "--window-size=1200,760"]);
      defer(() => browser.stop());
      await browser.open(url);
      if (token) await browser.submit("textarea.secret", token);
      const page = new Page(browser);
      await page.type("", "#");
      return page;
    });
  },
});

const link = (cluster: Cluster): string => `#/${cluster.name}/${NAMESPACE}/test-pod`;

/** The milliseconds that `act` takes. Then the machine is left to settle. */
async function timed(act: () => Promise<unknown>): Promise<number> {
  const time = await seconds(act);
  await setTimeout(1000);
  return time * 1000;
}

test("a flood of 100 MB", async ({ open, serve, cluster, token, defer }) => {
  test.setTimeout(400_000);
  const porthole = await open((await serve(["--log-level=warn"])).url + link(cluster), token);
  const plain = await open(await plainPage(cluster.server, token, (await porthole.size()) as object, defer));
  const discarding = await Shell.channel(cluster.server, cluster, token, "exec sh").prints("#");
  defer(() => discarding.close());

  const whole = await inTurns(5, "ms", {
    Porthole: () => timed(() => porthole.enter(`cat ${LOG}`)),
    "plain page": () => timed(() => plain.enter(`cat ${LOG}`)),
    discarding: () => timed(() => (discarding.type(`PS1=done'>'; cat ${LOG}\r`), discarding.prints("done>"))),
  });
  ratio("100 MB, the plain page over Porthole", whole["plain page"], whole.Porthole, { least: 5 });
  ratio("100 MB, Porthole over a client that discards it", whole.Porthole, whole.discarding, { most: 1.3 });
});

test("Ctrl-C during that flood", async ({ open, serve, cluster, token, defer }) => {
  test.setTimeout(400_000);
  const porthole = await open((await serve(["--log-level=warn"])).url + link(cluster), token);
  const plain = await open(await plainPage(cluster.server, token, (await porthole.size()) as object, defer));
  const other = await open(await ttyd(cluster, token, defer));
  const interrupt = (page: Page) => async (): Promise<number> => {
    await page.enter(`cat ${LOG} ${LOG} ${LOG} ${LOG}`, false);
    await setTimeout(2000);
    return timed(() => page.type("\x03"));
  };
  const stops = await inTurns(7, "ms", {
    Porthole: interrupt(porthole),
    "plain page": interrupt(plain),
    ttyd: interrupt(other),
  });
  ratio("Ctrl-C, the plain page over Porthole", stops["plain page"], stops.Porthole, { least: 30 });
  ratio("Ctrl-C, ttyd over Porthole", stops.ttyd, stops.Porthole, { least: 1 });
});

test("bytes on the wire for a steady log", async ({ open, serve, cluster, token, defer }) => {
  // With TLS, as the API server has.
  const { cert, key } = await certificate();
  const gateway = await serve(["--log-level=warn", `--tls-cert=${cert}`, `--tls-key=${key}`]);
  const [ours, theirs] = [
    await Wire.to(gateway.port, defer),
    await Wire.to(Number(new URL(cluster.server).port), defer),
  ];
  const secure = (wire: Wire): string => wire.url.replace("http", "https");
  const porthole = await open(secure(ours) + link(cluster), token);
  const size = (await porthole.size()) as object;
  const plain = await open(await plainPage(secure(theirs).slice(0, -1), token, size, defer));

  const follow = (page: Page, wire: Wire) => async (): Promise<number> => {
    const before = wire.bytes;
    // The pause keeps the log apart from the command's echo, as in a log that is followed for long.
    await page.enter(`sleep 1.1; head -n 1000 ${LOG} | while read -r line; do echo "$line"; sleep 0.004; done`);
    return (wire.bytes - before) / 1000;
  };
  const sent = await inTurns(3, "KB", { Porthole: follow(porthole, ours), "plain page": follow(plain, theirs) });
  expect((await porthole.browser.with(".pane-head", "it.textContent")).value).not.toContain("skipped");
  ratio("bytes for 1,000 lines, over the plain page", sent.Porthole, sent["plain page"], { most: 1 / 3 });
});
