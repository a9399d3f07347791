// The script of frame.html: one element, which the page around the frame drives by messages.

import type { FrameContent, FromFrame, PortholeElement, ToFrame } from "../../package/index.js";

const VERSION = 1;
const ELEMENTS = ["terminal", "logs", "console"];
const ATTRIBUTES = ["cluster", "namespace", "pod", "container", "selector", "reason"] as const;
const STYLE = /^(--porthole-[a-z-]+|color-scheme)$/;

/** The origins that may drive it: its own, and those that the gateway wrote into the page. */
const allowed = [
  origin,
  ...(document.querySelector<HTMLMetaElement>("meta[name=allow-origin]")?.content ?? "").split(" "),
]
  .filter((text) => URL.canParse(text))
  .map((text) => new URL(text).origin);

/** The origin of the page around it, once that has spoken. */
let parentOrigin: string | undefined;
let element: PortholeElement | undefined;
/** The token requests that await their answers. */
const requests = new Map<number, { resolve(token: string): void; reject(error: Error): void }>();
/** It starts anywhere, so that a late answer to the last load of this frame fits no request. */
let lastRequest = Math.floor(Math.random() * 2 ** 48);

function post(message: FromFrame, to = parentOrigin): void {
  if (to) parent.postMessage({ ...message, porthole: VERSION }, to);
}

/**
 * What its elements keep in `sessionStorage`. Browsers that block third-party cookies give a frame
 * none, so the page around it keeps this, under the name that it gave.
 */
let memory: { name?: string; items: Map<string, string> } | undefined;

/** Takes up what the page has kept: keys and values by turns, in JSON. */
function recall(name: string | undefined, text = ""): void {
  if (memory && memory.name === name) return;
  memory = { name, items: new Map() };
  try {
    const list = JSON.parse(text) as string[];
    for (let at = 0; at < list.length; at += 2) memory.items.set(String(list[at]), String(list[at + 1]));
  } catch {
    // Nothing was kept.
  }
}

function remember(change: (items: Map<string, string>) => void): void {
  if (!memory) return;
  const { name, items } = memory;
  change(items);
  post({ type: "memory", name, memory: items.size > 0 ? JSON.stringify([...items].flat()) : "" });
}

const storage: Pick<Storage, "getItem" | "setItem" | "removeItem"> = {
  getItem: (key) => memory?.items.get(key) ?? null,
  setItem: (key, value) => remember((items) => items.set(key, value)),
  removeItem: (key) => remember((items) => items.delete(key)),
};
if (parent !== window) Object.defineProperty(window, "sessionStorage", { value: storage });

function create(kind: FrameContent["element"]): PortholeElement {
  const created = document.createElement(`porthole-${kind}`);
  created.tokenProvider = (cluster, { reason }) =>
    new Promise((resolve, reject) => {
      requests.set(++lastRequest, { resolve, reject });
      post({ type: "token-request", id: lastRequest, cluster, reason });
    });
  for (const type of ["ready", "exit", "state", "error"] as const) {
    created.addEventListener(type, ({ detail }) => {
      const tell = (): unknown => created === element && post({ type, detail } as FromFrame);
      // The page removes the frame when it hears of that, which would cut the hang-up short.
      if (type === "state" && created.state === "closed") void created.close().then(tell);
      else tell();
    });
  }
  return created;
}

/** Throws unless `value` is an object of strings, whose names all pass `isKnown`. */
function check(what: string, value: unknown, isKnown: (name: string) => boolean): void {
  if (typeof value !== "object" || value === null) throw new Error(`the ${what} list must be an object`);
  for (const [name, text] of Object.entries(value)) {
    if (!isKnown(name)) throw new Error(`a frame takes no ${what} “${name}”`);
    if (typeof text !== "string" && text !== undefined) throw new Error(`the ${what} “${name}” must be a string`);
  }
}

function show({ element: kind, attributes = {}, style = {}, ...kept }: Extract<ToFrame, { type: "open" }>): void {
  if (!ELEMENTS.includes(kind)) throw new Error(`element must be one of ${ELEMENTS.join(", ")}`);
  const { durable, ...texts } = attributes;
  check("attribute", texts, (name) => ATTRIBUTES.some((known) => known === name));
  check("style", style, (name) => STYLE.test(name));
  recall(kept.name, kept.memory);
  if (element?.localName !== `porthole-${kind}` || element.state === "closed") element = create(kind);
  for (const name of ATTRIBUTES) {
    const value = attributes[name];
    if (value === undefined) element.removeAttribute(name);
    else element.setAttribute(name, value);
  }
  element.durable = durable === true;
  element.style.cssText = "position: fixed; inset: 0; height: auto";
  for (const [name, value] of Object.entries(style)) element.style.setProperty(name, value);
  if (!element.isConnected) document.body.replaceChildren(element);
}

function obey(message: ToFrame): void {
  switch (message.type) {
    case "open":
      return show(message);
    case "token": {
      const request = requests.get(message.id);
      if (!request) throw new Error("no token was asked for with that id");
      requests.delete(message.id);
      return message.error === undefined ? request.resolve(message.token ?? "") : request.reject(Error(message.error));
    }
    case "send":
      if (typeof message.text !== "string") throw new Error("text must be a string");
      if (!element?.send(message.text)) throw new Error("no terminal takes that text");
      return;
    case "focus":
      return element?.focus();
    case "close":
      return void element?.close();
    default:
      throw new Error("that type of message is unknown");
  }
}

addEventListener("message", ({ source, origin: sender, data }) => {
  if (source !== parent || !allowed.includes(sender) || data?.porthole === undefined) return;
  parentOrigin = sender;
  try {
    if (data.porthole !== VERSION) throw new Error(`this frame speaks version ${VERSION}`);
    obey(data as ToFrame);
  } catch (error) {
    post({ type: "refused", message: (error as Error).message });
  }
});

if (parent === window) {
  const [main, heading] = [document.createElement("main"), document.createElement("h1")];
  heading.append("This page is for an iframe");
  main.append(heading, "See Porthole’s manual, under Embedding.");
  document.body.append(main);
} else {
  // A browser delivers only the one that fits, and logs a warning for each of the others.
  const known = allowed.filter((one) => one === location.ancestorOrigins?.[0]);
  for (const to of new Set(known.length > 0 ? known : allowed)) post({ type: "hello" }, to);
}
