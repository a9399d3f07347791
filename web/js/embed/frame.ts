// The script of frame.html: one element, which the page around the frame drives by messages.

import type { FrameContent, FromFrame, PortholeElement, ToFrame } from "../../package/index.js";

const VERSION = 1;
const ELEMENTS = ["terminal", "logs", "console"];
const ATTRIBUTES = ["cluster", "namespace", "pod", "container", "selector"] as const;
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
 * What the element keeps for a reload, as the JSON of its key and value. Browsers that block third-party
 * cookies give a frame no storage, so the page around it keeps this.
 */
let memory: string | undefined;

function recall(key: string): string | null {
  const [kept, value] = JSON.parse(memory || "[]") as string[];
  return (kept === key && value) || null;
}

function remember(text: string): void {
  memory = text;
  post({ type: "memory", memory });
}

const storage: Pick<Storage, "getItem" | "setItem" | "removeItem"> = {
  getItem: recall,
  setItem: (key, value) => remember(JSON.stringify([key, value])),
  removeItem: (key) => recall(key) && remember(""),
};
Object.defineProperty(window, "sessionStorage", { value: storage });

function create(kind: FrameContent["element"]): PortholeElement {
  const created = document.createElement(`porthole-${kind}`);
  created.tokenProvider = (cluster, { reason }) =>
    new Promise((resolve, reject) => {
      requests.set(++lastRequest, { resolve, reject });
      post({ type: "token-request", id: lastRequest, cluster, reason });
    });
  for (const type of ["ready", "exit", "state", "error"] as const) {
    created.addEventListener(type, ({ detail }) => created === element && post({ type, detail } as FromFrame));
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

function show({ element: kind, attributes = {}, style = {} }: FrameContent): void {
  if (!ELEMENTS.includes(kind)) throw new Error(`element must be one of ${ELEMENTS.join(", ")}`);
  check("attribute", attributes, (name) => ATTRIBUTES.some((known) => known === name));
  check("style", style, (name) => STYLE.test(name));
  if (element?.localName !== `porthole-${kind}` || element.state === "closed") element = create(kind);
  for (const name of ATTRIBUTES) {
    const value = attributes[name];
    if (value === undefined) element.removeAttribute(name);
    else element.setAttribute(name, value);
  }
  element.style.cssText = "position: fixed; inset: 0; height: auto";
  for (const [name, value] of Object.entries(style)) element.style.setProperty(name, value);
  if (!element.isConnected) document.body.replaceChildren(element);
}

function obey(message: ToFrame): void {
  switch (message.type) {
    case "open":
      memory ??= message.memory;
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
      return element?.close();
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
