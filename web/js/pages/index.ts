// The pages that src/view/script_page.rs leaves to scripts. Only this file is in the first download.

/** The query in a page's link. */
export class Link extends EventTarget {
  query = "";
  /** Puts a new one there. The console sets this. */
  keep: (query: string) => void = () => {};

  /** The console says what it is, at first and at each change. */
  follow(query: string): void {
    this.query = query;
    this.dispatchEvent(new Event("change"));
  }
}

/** What such a page has of the console. */
export interface Page {
  root: HTMLElement;
  cluster: string;
  namespace: string;
  /** What its link has after the namespace. */
  subject: string | undefined;
  link: Link;
  /** Gives the body of one of the cluster's routes at the gateway, as the user, or rejects with the reason in words. */
  ask(path: string, stop: AbortSignal, deletes: boolean): Promise<ReadableStream<Uint8Array<ArrayBuffer>>>;
  /** Aborted when the page is closed. */
  stop: AbortSignal;
}

/** Draws the page whose name in links is `name`. */
export function showPage(
  name: string,
  root: HTMLElement,
  cluster: string,
  namespace: string,
  subject: string | undefined,
  ask: Page["ask"],
  stop: AbortSignal,
): Link {
  const link = new Link();
  const recordings = () => (subject ? import("./recordings/replay.ts") : import("./recordings/list.ts"));
  const code = name === "sessions" ? import("./open-now.ts") : recordings();
  code.then(
    ({ show }) => stop.aborted || show({ root, cluster, namespace, subject, link, ask, stop }),
    () => root.replaceChildren("The gateway did not send this part of the page. Reload the page."),
  );
  return link;
}
