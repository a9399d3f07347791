// Driving the Logs, Files and Run tools.

import { createHash } from "node:crypto";
import fs from "node:fs";
import { type Download, type Locator, expect } from "@playwright/test";
import { BUSYBOX, type Cluster, NAMESPACE } from "./cluster.ts";
import type { Console } from "./console.ts";
import { requireConfinement } from "./pods.ts";

/** The link of a tool's page. */
export function toolLink(ui: Console, tool: string, ...parts: string[]): string {
  return `#/${ui.cluster}/!${tool}/${NAMESPACE}/${parts.map(encodeURIComponent).join("/")}`;
}

/** A pod whose container runs `script`, and then stays. */
export function scripted(cluster: Cluster, script: string, metadata: object = {}): Promise<string> {
  const command = ["sh", "-c", `${script}\nexec sleep 86400`];
  return cluster.pod([], metadata, { containers: [{ name: "app", image: BUSYBOX, command }] });
}

/** A pod whose `sh` is dash. Unlike busybox's, it runs only the programs that are in /bin. */
export function dashPod(cluster: Cluster): Promise<string> {
  requireConfinement(cluster);
  return cluster.pod([], {}, { containers: [{ name: "app", image: "localhost/bash:1", command: ["sleep", "86400"] }] });
}

/** Has the container of `pod` log what `script` prints. */
export function print(cluster: Cluster, pod: string, script: string): Promise<string> {
  return cluster.exec(`cat >/tmp/next <<'END'\n${script}\nEND\nmv /tmp/next /tmp/job`, pod);
}

/** A container's script that runs whatever `print` gives it. */
export const PRINTER = "while :; do if [ -e /tmp/job ]; then mv /tmp/job /tmp/now; . /tmp/now; fi; sleep 0.1; done";

/** Waits until none of the gateway's scripts is in the pod, nor a zombie, which `ps` shows in brackets. */
export function nothingLeft(cluster: Cluster, pod: string): Promise<void> {
  return expect.poll(() => cluster.exec("ps", pod)).not.toMatch(/\[\w+\]|say\(\)|_ph_|\b(cat|sleep 777)\b/);
}

export function logLines(ui: Console): Locator {
  return ui.page.locator(".log-line").filter({ visible: true });
}

export function transfers(ui: Console): Locator {
  return ui.page.getByRole("list", { name: "Transfers" }).locator("> li");
}

/** Presses a button, and gives the download that it starts. */
export async function download(ui: Console, button: string): Promise<Download> {
  const started = ui.page.waitForEvent("download");
  await ui.button(button).click();
  return started;
}

/** Shows a folder in the Files tool. */
export async function browse(ui: Console, folder: string): Promise<void> {
  await ui.page.locator(".entries[aria-busy=false], .files .contents :is(.empty, .problem)").waitFor();
  await ui.page.getByLabel("Path").fill(folder);
  await ui.page.keyboard.press("Enter");
}

/** Drops a small file on the terminal. */
export async function drop(ui: Console, name: string): Promise<void> {
  const dataTransfer = await ui.page.evaluateHandle((name) => {
    const data = new DataTransfer();
    data.items.add(new File(["dropped"], name));
    return data;
  }, name);
  await ui.pane.locator(".screen").dispatchEvent("drop", { dataTransfer });
}

export async function md5(file: string): Promise<string> {
  const sum = createHash("md5");
  for await (const piece of fs.createReadStream(file)) sum.update(piece as Buffer);
  return sum.digest("hex");
}
