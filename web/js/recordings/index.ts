// The page of recordings, for src/view/recordings.rs. Only this file is in the first download.

/** Gives the body of one of the gateway's routes, as the user, or rejects with the reason in words. */
export type Get = (path: string, stop: AbortSignal) => Promise<ReadableStream<Uint8Array<ArrayBuffer>>>;

/** Fills `root` with the recordings at `route`, until `stop`. An auditor of `namespace` sees everyone's there. */
export function showRecordings(root: HTMLElement, route: string, namespace: string, get: Get, stop: AbortSignal): void {
  import("./list.ts").then(
    ({ List }) => (stop.aborted ? undefined : new List(root, route, namespace, get, stop).load()),
    () => root.replaceChildren("The gateway did not send this part of the page. Reload the page."),
  );
}
