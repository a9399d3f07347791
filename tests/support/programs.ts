// The programs under test, and running them.

import { type ChildProcess, type SpawnOptions, spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import path from "node:path";
import { expect } from "@playwright/test";

/** The repository's root. */
export const ROOT = path.resolve(import.meta.dirname, "../..");

/** The version of every crate and package. */
export const VERSION = /^version = "(.+)"/m.exec(fs.readFileSync(path.join(ROOT, "Cargo.toml"), "utf8"))?.[1];

/** A path that `cargo xtask test` provides. */
export function provided(name: string): string {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set; run the tests with \`cargo xtask test e2e\``);
  return value;
}

/** A long-running child process. */
export class Process {
  stdout = "";
  stderr = "";
  readonly child: ChildProcess;
  readonly ended: Promise<number | null>;

  constructor(program: string, args: string[], options: SpawnOptions = {}) {
    this.child = spawn(program, args, options);
    this.child.stdout?.setEncoding("utf8").on("data", (text: string) => (this.stdout += text));
    this.child.stderr?.setEncoding("utf8").on("data", (text: string) => (this.stderr += text));
    this.child.stdin?.on("error", () => undefined);
    const kill = (): boolean => this.child.kill("SIGKILL");
    process.once("exit", kill);
    this.ended = once(this.child, "close").then(([code]) => (process.off("exit", kill), code as number | null));
  }

  /** Waits for `ready`, and fails with the program's own words if it ends first. */
  async until(ready: () => boolean | Promise<boolean>): Promise<void> {
    const end = (): number | string | null => this.child.exitCode ?? this.child.signalCode;
    await expect.poll(async () => end() !== null || (await ready()), { timeout: 150_000, intervals: [25] }).toBe(true);
    if (end() === null) return;
    // Its last words may come after its end.
    await this.ended;
    throw new Error(`${this.child.spawnfile} ended (${end()}):\n${this.stderr}`);
  }

  stop(signal: NodeJS.Signals = "SIGTERM"): Promise<number | null> {
    this.child.kill(signal);
    return this.ended;
  }
}

export interface Finished {
  code: number | null;
  stdout: string;
  stderr: string;
}

/** Runs a program to its end. */
export async function run(
  program: string,
  args: string[],
  { input = "", ...options }: SpawnOptions & { input?: string | Buffer } = {},
): Promise<Finished> {
  const running = new Process(program, args, options);
  running.child.stdin?.end(input);
  return { code: await running.ended, stdout: running.stdout, stderr: running.stderr };
}

/** Starts `server` on a free loopback port, and gives that port. */
export async function listen(server: net.Server): Promise<number> {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return (server.address() as net.AddressInfo).port;
}

let nextPort = randomInt(11_000, 28_000);

/**
 * A loopback port that nothing listens on, and a new one each time. It is below those that Linux
 * hands out, so that no server that asks for any port takes it meanwhile.
 */
export async function freePort(): Promise<number> {
  for (;;) {
    const [server, port] = [net.createServer(), nextPort++];
    try {
      await once(server.listen(port, "127.0.0.1"), "listening");
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === "EADDRINUSE") continue;
      throw error;
    }
    await once(server.close(), "close");
    return port;
  }
}
