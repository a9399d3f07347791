// The user's own machine: its files and its clipboard. web/src/browser.rs declares these.

/** More than one upload takes, so that a whole disk is not walked to learn that. */
const ENOUGH_FILES = 2000;

/** The files that were dropped, and those in the folders that were, each with its path. */
export async function droppedFiles(data: DataTransfer): Promise<File[]> {
  const files: File[] = [];
  const walk = async (entry: FileSystemEntry): Promise<void> => {
    if (files.length >= ENOUGH_FILES) return;
    if (entry.isFile) {
      const file = await new Promise<File>((...settle) => (entry as FileSystemFileEntry).file(...settle));
      files.push(Object.defineProperty(file, "webkitRelativePath", { value: entry.fullPath.slice(1) }));
      return;
    }
    const reader = (entry as FileSystemDirectoryEntry).createReader();
    const next = (): Promise<FileSystemEntry[]> => new Promise((...settle) => reader.readEntries(...settle));
    for (let some = await next(); some.length > 0; some = await next()) {
      for (const child of some) await walk(child);
    }
  };
  // The items are gone after the first wait.
  for (const [entry, file] of Array.from(data.items, (it) => [it.webkitGetAsEntry(), it.getAsFile()] as const)) {
    if (entry?.isDirectory) await walk(entry);
    else if (file) files.push(file);
  }
  return files;
}

/** Has the browser save `text` as a file. */
export function saveText(name: string, text: string): void {
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  // Safari reads it only once its user has allowed the download.
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/**
 * Copies `text`, and says whether that worked. The old command comes first, since the clipboard
 * API is missing on plain HTTP and closed to most frames. Call it while a key or click is handled.
 */
export async function copyText(text: string): Promise<boolean> {
  const listening = new AbortController();
  const options = { signal: listening.signal, capture: true };
  let isCopied = false;
  // With nothing selected in the page, WebKit allows the command only if this is cancelled.
  document.addEventListener("beforecopy", (event) => event.preventDefault(), options);
  const copy = (event: ClipboardEvent): void => {
    event.preventDefault();
    event.stopPropagation();
    event.clipboardData?.setData("text/plain", text);
    isCopied = true;
  };
  document.addEventListener("copy", copy, options);
  document.execCommand("copy");
  listening.abort();
  try {
    if (!isCopied) await navigator.clipboard.writeText(text);
    return true;
  } catch {
    return false;
  }
}
