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

/** How long `act` takes. */
export async function seconds(act: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await act();
  return (performance.now() - start) / 1000;
}

/** The value that a `share` of `values` do not exceed. */
export function percentile(values: number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.ceil(values.length * share) - 1] ?? NaN;
}

/** Prints the ratio of two figures that were taken in turns: its median over the rounds, and its range. */
export function ratio(
  name: string,
  above: number[],
  below: number[],
  target?: { least?: number; most?: number },
): void {
  const ratios = above.map((value, round) => value / (below[round] ?? NaN));
  const [middle, low, high] = [median(ratios), Math.min(...ratios), Math.max(...ratios)];
  const { least = 0, most = Infinity } = target ?? {};
  const words = least > 0 ? `at least ${least}` : `at most ${most.toFixed(2)}`;
  const figure = `${middle.toFixed(2)} (${low.toFixed(2)} to ${high.toFixed(2)})`;
  report(name, figure, target && { words, met: middle >= least && middle <= most });
}

/** Takes each measure once a round, starting with a different one each time, and prints each one's figures. */
export async function inTurns<Name extends string>(
  rounds: number,
  unit: string,
  measures: Record<Name, () => Promise<number>>,
): Promise<Record<Name, number[]>> {
  const names = Object.keys(measures) as Name[];
  const figures = Object.fromEntries(names.map((name) => [name, [] as number[]])) as Record<Name, number[]>;
  for (let round = 0; round < rounds; round++) {
    const first = round % names.length;
    for (const name of [...names.slice(first), ...names.slice(0, first)]) figures[name].push(await measures[name]());
  }
  for (const name of names) report(`  ${name}`, spread(figures[name], unit));
  return figures;
}
