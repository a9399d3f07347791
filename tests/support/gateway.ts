// A running `porthole serve`.

import { Process, provided } from "./programs.ts";

export class Gateway {
  private constructor(
    readonly process: Process,
    /** The page's address, ending in a slash. */
    readonly url: string,
  ) {}

  /** Starts one on a free port, logging all that it can. */
  static async start(flags: string[], env: NodeJS.ProcessEnv = {}, cwd?: string): Promise<Gateway> {
    const defaults = { PORTHOLE_LISTEN: "127.0.0.1:0", PORTHOLE_LOG_LEVEL: "trace", RUST_LOG: "trace" };
    const running = new Process(provided("PORTHOLE_BIN"), ["serve", ...flags], {
      env: { ...process.env, ...defaults, ...env },
      cwd,
    });
    return Gateway.of(running);
  }

  /** Waits until `running` listens. */
  static async of(running: Process): Promise<Gateway> {
    const url = (): string | undefined => /^Porthole is at (\S+)\n/m.exec(running.stdout + running.stderr)?.[1];
    await running.until(() => url() !== undefined);
    return new Gateway(running, url() ?? "");
  }

  get port(): number {
    return Number(new URL(this.url).port);
  }

  get log(): string {
    return this.process.stdout + this.process.stderr;
  }
}
