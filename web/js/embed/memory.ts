// What an element keeps in sessionStorage, so that it finds its shells after a removal or a reload.

import type { Owner } from "./owner.ts";

type Items = Record<string, string | undefined>;

/** All that is kept. The console stores no token here, and this makes sure. */
const KEPT = /^(workspace|tools|place|ran|direct-shells|(secret|user):.*)$/;

/** Who has each key, among the elements that are open in this page. */
const holders = new Map<string, Owner>();
/** The key that each element last had. */
const lastKeys = new WeakMap<HTMLElement, string>();
/** The entries that the browser would not store. They last as long as the page. */
const unstored = new Map<string, Items>();

function read(key: string): Items {
  try {
    return { ...(unstored.get(key) ?? JSON.parse(sessionStorage.getItem(key) ?? "{}")) };
  } catch {
    return {};
  }
}

function write(key: string, items: Items): void {
  const text = JSON.stringify(items);
  try {
    if (text === "{}") sessionStorage.removeItem(key);
    else sessionStorage.setItem(key, text);
    unstored.delete(key);
  } catch {
    unstored.set(key, { ...items });
  }
}

/**
 * An element is known by its id and attributes, and among its like by the order in which they opened.
 * `own` is the key that it had before, and `free` one that no other element has.
 */
function keysOf({ base, kind, element, attributes }: Owner): { own?: string; free: string } {
  for (const [key, holder] of holders) {
    // An element that this one has just replaced has yet to notice.
    if (!holder.element.isConnected) holder.detach();
    if (!holder.isCurrent()) holders.delete(key);
  }
  const start = `porthole:${base}:element:${JSON.stringify([kind, element.id, attributes]).slice(0, -1)},`;
  const last = lastKeys.get(element);
  const own = last?.startsWith(start) ? last : undefined;
  let rank = 0;
  while (holders.has(`${start}${rank}]`)) rank++;
  return { own, free: own && !holders.has(own) ? own : `${start}${rank}]` };
}

export class Memory {
  /** Unset once it keeps nothing more. */
  #key: string | undefined;
  readonly #items: Items;
  /** Where it was before it was erased, and what it last wrote there. */
  #erased: { key: string; left: Items } | undefined;

  private constructor(key: string | undefined) {
    this.#key = key;
    this.#items = key ? read(key) : {};
  }

  /** The memory of an element that opens. A log has nothing to keep. */
  static claim(owner: Owner): Memory {
    if (owner.kind === "logs") return new Memory(undefined);
    const { free } = keysOf(owner);
    holders.set(free, owner);
    lastKeys.set(owner.element, free);
    return new Memory(free);
  }

  /** What an element that is not open has left, unless another has taken that up. It is erased. */
  static takeLeft(owner: Owner): Memory {
    const { own, free } = keysOf(owner);
    const memory = new Memory((own ?? free) === free ? free : undefined);
    memory.erase();
    return memory;
  }

  /** Whether it has been signed in, and so may have shells. */
  get hasSignIn(): boolean {
    return this.entries().some(([name]) => name.startsWith("secret:"));
  }

  entries(): [string, unknown][] {
    return Object.entries(this.#items).filter(([, value]) => typeof value === "string");
  }

  set(name: string, value: string | undefined): void {
    if (!this.#key || !KEPT.test(name) || this.#items[name] === value) return;
    this.#items[name] = value;
    write(this.#key, this.#items);
  }

  /** Leaves what is stored for the next element of its kind. */
  release(): void {
    if (this.#key) holders.delete(this.#key);
    this.#key = undefined;
  }

  /** Leaves only that its command has run, or closing would be a way to run that twice. */
  erase(): void {
    if (this.#key) {
      this.#erased = { key: this.#key, left: { ran: this.#items.ran } };
      write(this.#key, this.#erased.left);
    }
    this.release();
  }

  /** Undoes the erasing while shells `mayRemain`, so that they can be found, unless another element has its place. */
  restoreIf(mayRemain: boolean): void {
    const it = this.#erased;
    if (!it || holders.has(it.key) || JSON.stringify(read(it.key)) !== JSON.stringify(it.left)) return;
    it.left = mayRemain ? { ...this.#items } : { ran: this.#items.ran };
    write(it.key, it.left);
  }
}
