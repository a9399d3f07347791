// What an element keeps in sessionStorage, so that a reload resumes its shells.

import type { Owner } from "./owner.ts";

/** All that is kept. The console stores no token here, and this makes sure. */
const KEPT = /^(workspace|tools|place|secret:.*)$/;

/** The keys of the elements that are open in this page. */
const taken = new Set<string>();

export class Memory {
  readonly #key: string;
  /** Unset once it is erased. */
  #items: Record<string, string | undefined> | undefined = {};

  /** An element is known by its id and attributes, and among its like by the order in which they opened. */
  constructor({ base, kind, element, attributes }: Owner) {
    const key = (rank: number): string =>
      `porthole:${base}:element:${JSON.stringify([kind, element.id, attributes, rank])}`;
    let rank = 0;
    while (taken.has(key(rank))) rank++;
    this.#key = key(rank);
    taken.add(this.#key);
    this.#withStorage((storage) => Object.assign(this.#items ?? {}, JSON.parse(storage.getItem(this.#key) ?? "{}")));
  }

  entries(): [string, unknown][] {
    return Object.entries(this.#items ?? {}).filter(([, value]) => typeof value === "string");
  }

  set(name: string, value: string | undefined): void {
    if (!this.#items || !KEPT.test(name) || this.#items[name] === value) return;
    this.#items[name] = value;
    this.#withStorage((storage) => storage.setItem(this.#key, JSON.stringify(this.#items)));
  }

  /** Forgets it all, and keeps nothing more. */
  erase(): void {
    this.#items = undefined;
    taken.delete(this.#key);
    this.#withStorage((storage) => storage.removeItem(this.#key));
  }

  #withStorage(act: (storage: Storage) => void): void {
    try {
      act(sessionStorage);
    } catch {
      // Where the browser forbids storage, a reload opens a new shell.
    }
  }
}
