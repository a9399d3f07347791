// A company's portal: pages on another site than the gateway's, with Porthole's elements in them.

import http from "node:http";
import path from "node:path";
import { type Locator, expect } from "@playwright/test";
import type { Details, PortholeElement } from "porthole-elements";
import { type Cluster, NAMESPACE } from "./cluster.ts";
import { Console } from "./console.ts";
import { test as base } from "./fixtures.ts";
import type { Gateway } from "./gateway.ts";
import type { Defer } from "./network.ts";
import { listen } from "./programs.ts";

const TYPES: Record<string, string> = { ".js": "text/javascript", ".css": "text/css" };

/** Exactly what docs/reference/embedding.md says that the elements need, and nothing else allowed. */
export function policy(gateway: string, trustedTypes: boolean): string {
  const { origin } = new URL(gateway);
  const needed = `script-src ${origin} 'wasm-unsafe-eval'; connect-src ${origin} ${origin.replace("http", "ws")}; frame-src ${origin}`;
  return `default-src 'none'; base-uri 'none'; ${needed}${trustedTypes ? "; require-trusted-types-for 'script'" : ""}`;
}

/** A terminal element with these attributes, in HTML. */
export function terminal(attributes = 'pod="test-pod"'): string {
  return `<porthole-terminal namespace="${NAMESPACE}" ${attributes}></porthole-terminal>`;
}

/** A web server. Its host is `localhost`, which to a browser is another site than 127.0.0.1. */
export class Site {
  origin = "";
  readonly files = new Map<string, string>();
  policy: string | undefined;

  static async start(defer: Defer): Promise<Site> {
    const site = new Site();
    const server = http.createServer(({ url = "" }, reply) => {
      const file = site.files.get(url.replace(/\/$/, "/index.html"));
      reply.setHeader("content-type", `${TYPES[path.extname(url)] ?? "text/html"}; charset=utf-8`);
      if (site.policy) reply.setHeader("content-security-policy", site.policy);
      reply.writeHead(file === undefined ? 404 : 200).end(file);
    });
    site.origin = `http://localhost:${await listen(server)}`;
    defer(() => (server.closeAllConnections(), server.close()));
    return site;
  }
}

/** The terminal or console in one element, driven as the console is. */
export class Embedded extends Console {
  constructor(
    ui: Console,
    readonly element: Locator,
  ) {
    super(ui.page, ui.url, ui.cluster);
  }

  protected override get root(): Locator {
    return this.element;
  }

  /** Runs `act` on the element, in the page. */
  act<Result, Argument>(
    act: (element: PortholeElement, argument: Argument) => Result,
    argument?: Argument,
  ): Promise<Result> {
    return this.element.evaluate(act as () => Result, argument);
  }

  async reaches(state: string): Promise<void> {
    await expect(this.element).toHaveJSProperty("state", state);
  }

  /** The details of its events of one type, since the page loaded. */
  events<Type extends keyof Details>(type: Type): Promise<Details[Type][]> {
    return this.act((element, type) => Reflect.get(element, "heard")?.[type] ?? [], type);
  }

  /** Waits for its prompt, and clicks into it. */
  async enterShell(): Promise<void> {
    await this.prompt();
    await this.pane.locator(".widget").click();
  }
}

/** Leaves a process in the foreground of the shell. */
export async function occupy(shell: Embedded, cluster: Cluster) {
  const command = `sleep ${100_000 + Math.floor(Math.random() * 800_000)}`;
  const runs = async (): Promise<boolean> => (await cluster.exec("ps")).includes(command);
  expect(await shell.act((element, line) => element.send(line), `${command}\r`)).toBe(true);
  await expect.poll(runs).toBe(true);
  return { command, runs };
}

export class Portal {
  /** What the elements have asked for, as `cluster reason`. */
  readonly asks: string[] = [];
  /** Whether its pages require Trusted Types. */
  trustedTypes = true;
  /** Answers them. */
  provide: (reason: string) => string | Promise<string>;

  private constructor(
    readonly ui: Console,
    readonly site: Site,
    token: string,
  ) {
    this.provide = () => token;
  }

  /** Every element gets a provider as the page is parsed, before it is defined. Its events are kept. */
  static async start(ui: Console, site: Site, token: string): Promise<Portal> {
    const portal = new Portal(ui, site, token);
    await ui.page.exposeFunction("askPortal", (cluster: string, reason: string) => {
      portal.asks.push(`${cluster} ${reason}`);
      return portal.provide(reason);
    });
    await ui.page.addInitScript(() => {
      if (parent !== window) return;
      const note = (event: Event): void => {
        if (!(event instanceof CustomEvent) || !(event.target instanceof Element)) return;
        const heard = Reflect.get(event.target, "heard") ?? {};
        Object.assign(event.target, {
          heard: { ...heard, [event.type]: [...(heard[event.type] ?? []), event.detail] },
        });
      };
      for (const type of ["ready", "exit", "state", "error"]) document.addEventListener(type, note, true);
      const equip = (): void => {
        for (const element of document.querySelectorAll<PortholeElement>(
          "porthole-terminal, porthole-logs, porthole-console",
        )) {
          element.tokenProvider ??= (cluster, { reason }) => Reflect.get(window, "askPortal")(cluster, reason);
        }
      };
      new MutationObserver(equip).observe(document, { childList: true, subtree: true });
    });
    return portal;
  }

  /** Shows a page with `body`, under the strict policy, whose elements come from `gateway`. */
  async show(body: string, gateway = this.ui.url): Promise<void> {
    const head = `<!doctype html><html lang="en"><title>Portal</title><script type="module" src="${gateway}porthole.js"></script>`;
    this.site.policy = policy(gateway, this.trustedTypes);
    this.site.files.set("/index.html", head + body);
    await this.ui.page.goto(this.site.origin);
  }

  find(selector = "porthole-terminal"): Embedded {
    return new Embedded(this.ui, this.ui.page.locator(selector));
  }

  /** All that the page's origin has stored. */
  async stored(): Promise<string> {
    const storage = await this.ui.page.evaluate(() => JSON.stringify([{ ...sessionStorage }, { ...localStorage }]));
    return storage + JSON.stringify(await this.ui.page.context().cookies());
  }
}

export const test = base.extend<{ site: Site; allowing: Gateway; portal: Portal }>({
  site: async ({ defer }, use) => use(await Site.start(defer)),
  /** A gateway that allows `site`. */
  allowing: async ({ site, serve }, use) => use(await serve(["--allow-origin", site.origin, "--session-recheck=1s"])),
  portal: async ({ ui, site, allowing, token }, use) => use(await Portal.start(ui.at(allowing.url), site, token)),
});
