// Chromium with nothing watching it.
//
// Playwright turns on the DevTools Network domain, so the page encodes every WebSocket frame in base64
// and sends the driver a copy. This drives a browser by the DevTools protocol with no domain turned on.

import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import type { Readable, Writable } from "node:stream";
import { chromium } from "@playwright/test";
import { Process } from "./programs.ts";

const FLAGS = [
  "--headless",
  "--no-sandbox",
  "--no-first-run",
  "--password-store=basic",
  "--disable-extensions",
  "--disable-background-networking",
  "--disable-component-update",
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];
const PATIENCE_MS = 600_000;

interface Reply {
  id?: number;
  result?: unknown;
  error?: { message: string };
}

interface Evaluated {
  result: { value?: unknown; objectId?: string };
  exceptionDetails?: { exception: { description: string } };
}

export class BareBrowser {
  readonly #folder = fs.mkdtempSync(path.join(os.tmpdir(), "porthole-browser-"));
  /** Where downloads are saved. */
  readonly downloads = path.join(this.#folder, "downloads");
  readonly process: Process;
  #awaited = new Map<number, (reply: Reply) => void>();
  #lastId = 0;
  #sessionId: string | undefined;

  constructor(more: string[] = []) {
    const program = process.env.PORTHOLE_TEST_CHROMIUM ?? chromium.executablePath();
    this.process = new Process(
      program,
      [...FLAGS, ...more, "--remote-debugging-pipe", `--user-data-dir=${this.#folder}`],
      {
        stdio: ["ignore", "ignore", "pipe", "pipe", "pipe"],
      },
    );
    let pending = "";
    (this.process.child.stdio[4] as Readable).setEncoding("utf8").on("data", (text: string) => {
      const messages = (pending + text).split("\0");
      pending = messages.pop() ?? "";
      for (const reply of messages.map((it) => JSON.parse(it) as Reply)) this.#awaited.get(reply.id ?? 0)?.(reply);
    });
  }

  async #send<T>(method: string, params: object): Promise<T> {
    const id = ++this.#lastId;
    const message = JSON.stringify({ id, method, params, sessionId: this.#sessionId });
    (this.process.child.stdio[3] as Writable).write(`${message}\0`);
    const reply = await new Promise<Reply>((resolve) => this.#awaited.set(id, resolve));
    this.#awaited.delete(id);
    if (reply.error) throw new Error(`${method}: ${reply.error.message}`);
    return reply.result as T;
  }

  /** Opens the one page. */
  async open(url: string): Promise<void> {
    await this.#send("Browser.setDownloadBehavior", { behavior: "allow", downloadPath: this.downloads });
    const target = await this.#send<object>("Target.createTarget", { url: "about:blank" });
    const attached = await this.#send<{ sessionId: string }>("Target.attachToTarget", { ...target, flatten: true });
    this.#sessionId = attached.sessionId;
    const { errorText } = await this.#send<{ errorText?: string }>("Page.navigate", { url });
    if (errorText) throw new Error(`${url}: ${errorText}`);
  }

  /** Waits for an element that `selector` matches, and evaluates `code`, in which that element is `it`. */
  async with(selector: string, code = "it"): Promise<Evaluated["result"]> {
    const expression = `(async () => {
      const end = Date.now() + ${PATIENCE_MS};
      const root = () => document.querySelector("#porthole")?.shadowRoot ?? document;
      let it;
      while (!(it = root().querySelector(${JSON.stringify(selector)}))) {
        if (Date.now() > end) throw new Error("not found at " + location);
        await new Promise((go) => setTimeout(go, 10));
      }
      return ${code};
    })()`;
    const params = { expression, awaitPromise: true, userGesture: true };
    const { result, exceptionDetails } = await this.#send<Evaluated>("Runtime.evaluate", params);
    if (exceptionDetails) throw new Error(`${selector}: ${exceptionDetails.exception.description}`);
    return result;
  }

  /** Replaces a field's text, and submits its form. */
  async submit(selector: string, text: string): Promise<void> {
    await this.with(selector, "it.focus(), it.select()");
    await this.#send("Input.insertText", { text });
    await this.#send("Input.dispatchKeyEvent", { type: "keyDown", key: "Enter", code: "Enter", text: "\r" });
  }

  /** Chooses a file in a file input. */
  async choose(selector: string, file: string): Promise<void> {
    await this.#send("DOM.setFileInputFiles", { objectId: (await this.with(selector)).objectId, files: [file] });
  }

  async stop(): Promise<void> {
    await this.process.stop();
    fs.rmSync(this.#folder, { recursive: true, force: true, maxRetries: 10 });
  }
}
