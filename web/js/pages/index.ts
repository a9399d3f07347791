// The pages that src/view/script_page.rs leaves to scripts. Only this file is in the first download.

/** What such a page has of the console. */
export interface Page {
  root: HTMLElement;
  cluster: string;
  namespace: string;
  /** What its link has after the namespace. */
  subject: string | undefined;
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
): void {
  const recordings = () => (subject ? import("./recordings/replay.ts") : import("./recordings/list.ts"));
  const code = name === "sessions" ? import("./open-now.ts") : recordings();
  code.then(
    ({ show }) => stop.aborted || show({ root, cluster, namespace, subject, ask, stop }),
    () => root.replaceChildren("The gateway did not send this part of the page. Reload the page."),
  );
}
