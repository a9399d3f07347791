// What these pages are made of. All that they are given stays text.

import type { Page } from "./index.ts";

/** Where something ran. */
export interface Place {
  namespace: string;
  pod: string;
  container: string | null;
  node: string | null;
}

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]>,
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function button(className: string, label: string, onclick: () => unknown): HTMLButtonElement {
  return element("button", { type: "button", className, onclick }, label);
}

export function waiting(words: string): HTMLElement {
  return element("p", { className: "waiting", role: "status" }, element("span", { className: "spinner" }), words);
}

export function problem(error: unknown): HTMLElement {
  const words = error instanceof Error ? error.message : String(error);
  return element("p", { className: "problem", role: "alert" }, words.charAt(0).toUpperCase() + words.slice(1));
}

export function placeOf({ namespace, pod, container, node }: Place): string {
  return node ? `node ${node}` : [namespace, pod, container].filter(Boolean).join(" / ");
}

export function nameOf(user: string | null): string {
  return user ?? "someone whom the cluster does not name";
}

export function timeOf(seconds: number): string {
  return new Date(seconds * 1000).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });
}

export function spanOf(seconds: number): string {
  const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60];
  return hours ? `${hours} h ${minutes} min` : minutes ? `${minutes} min` : `${seconds} s`;
}

/** The address of one of the console's pages in this cluster. */
export function linkTo({ cluster }: Page, tool: string, ...parts: string[]): string {
  return `#/${encodeURIComponent(cluster)}/!${[tool, ...parts].map(encodeURIComponent).join("/")}`;
}

export async function askJson<T>(page: Page, path: string, stop: AbortSignal, deletes = false): Promise<T> {
  return (await new Response(await page.ask(path, stop, deletes)).json()) as T;
}
