// Reporting a benchmark's figures.

import fs from "node:fs";

/** The median of `values`, with their range. */
export function spread(values: number[], unit: string): string {
  const sorted = values.toSorted((a, b) => a - b).map(Math.round);
  return `${sorted[sorted.length >> 1]} ${unit} (${sorted[0]} to ${sorted.at(-1)}, n=${sorted.length})`;
}

export function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1] ?? NaN;
}

/** Prints a figure beside its target. A miss is reported, and fails nothing. */
export function report(name: string, figure: string, target?: { words: string; met: boolean }): void {
  console.log(`${name}: ${figure}${target ? `; target ${target.words}: ${target.met ? "met" : "MISSED"}` : ""}`);
}

/** How many KiB of memory a process has resident. */
export function residentKiB(pid: number | undefined): number {
  return Number(/VmRSS:\s*(\d+)/.exec(fs.readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]);
}
