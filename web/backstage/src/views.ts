// The shells and logs that are open on an entity. They are kept for as long as the browser's tab.

import { useCallback, useState } from "react";

/** A container, in a cluster as Backstage names it. */
export interface Place {
  cluster: string;
  namespace: string;
  pod: string;
  container: string;
}

export interface View extends Place {
  /** The element's id, by which it finds its shell again. */
  id: string;
  kind: "terminal" | "logs";
}

interface Views {
  open: View[];
  /** The id of the one on show. */
  shown?: string;
}

/** What the browser would not store. It lasts as long as the page. */
const unstored = new Map<string, Views>();

function read(key: string): Views {
  try {
    const views = unstored.get(key) ?? JSON.parse(sessionStorage.getItem(key) ?? "");
    return Array.isArray(views.open) ? views : { open: [] };
  } catch {
    return { open: [] };
  }
}

function write(key: string, views: Views): void {
  try {
    sessionStorage.setItem(key, JSON.stringify(views));
    unstored.delete(key);
  } catch {
    unstored.set(key, views);
  }
}

export function useViews(entityRef: string) {
  const key = `porthole-backstage:${entityRef}`;
  const [views, setViews] = useState(() => read(key));
  // From the store and not the state, since a close may finish after the user has left the entity.
  const change = useCallback(
    (next: (views: Views) => Views) => {
      write(key, next(read(key)));
      setViews(read(key));
    },
    [key],
  );
  return {
    open: views.open,
    shown: views.open.find(({ id }) => id === views.shown) ?? views.open.at(-1),
    show: (id: string) => change(({ open }) => ({ open, shown: id })),
    /** Gives the new view's id. */
    add(kind: View["kind"], place: Place): string {
      const id = `porthole-${crypto.getRandomValues(new Uint32Array(2)).join("-")}`;
      change(({ open }) => ({ open: [...open, { ...place, kind, id }], shown: id }));
      return id;
    },
    remove: (id: string) => change((views) => ({ ...views, open: views.open.filter((view) => view.id !== id) })),
  };
}
