// The processes that a test has started, as /proc shows them.

import fs from "node:fs";

export interface Running {
  pid: number;
  parent: number;
  name: string;
  command: string;
  /** Its processor time in milliseconds, and that of the children that it has collected. */
  own: number;
  ended: number;
}

function read(pid: number): Running[] {
  try {
    const [, name = "", rest = ""] = /\((.*)\) (.*)/s.exec(fs.readFileSync(`/proc/${pid}/stat`, "utf8")) ?? [];
    const fields = rest.split(" ").map(Number);
    const time = (at: number): number => 10 * ((fields[at] ?? 0) + (fields[at + 1] ?? 0));
    const command = fs.readFileSync(`/proc/${pid}/cmdline`, "utf8");
    return [{ pid, parent: fields[1] ?? 0, name, command, own: time(11), ended: time(13) }];
  } catch {
    // It has just ended.
    return [];
  }
}

/** A process, and all below it. */
export function descendants(root: number | undefined): Running[] {
  const all = fs.readdirSync("/proc").map(Number).filter(Boolean).flatMap(read);
  const found = all.filter((it) => it.pid === root);
  for (const { pid } of found) found.push(...all.filter((it) => it.parent === pid));
  return found;
}

/** The milliseconds of processor time so far, by program. The sandbox's containers count as one. */
export function processorTimes(): Map<string, number> {
  const times = new Map<string, number>();
  const add = (name: string, ms: number): unknown => times.set(name, (times.get(name) ?? 0) + ms);
  for (const { pid, name, own, ended } of descendants(process.pid)) {
    if (pid === process.pid) {
      add("test driver", own);
      add("kubectl", ended);
    } else if (name === "porthole-sandbo") {
      add("node", own);
      add("container", ended);
    } else {
      add(/^(porthole|kube-apiserver|etcd|chrom)/.test(name) ? name : "container", own + ended);
    }
  }
  return times;
}

/** The milliseconds of processor time that one process has used. */
export function processorTime(pid = 0): number {
  return read(pid)[0]?.own ?? NaN;
}
