// `cargo xtask test` and `cargo xtask bench` run these, with the variables that tests/support/programs.ts reads.

import { defineConfig } from "@playwright/test";
import { OLDEST, OWN_CLUSTER } from "./tests/support/cluster.ts";
import type { Options } from "./tests/support/fixtures.ts";

export default defineConfig<object, Options>({
  forbidOnly: Boolean(process.env.CI),
  workers: OWN_CLUSTER ? 1 : 2,
  timeout: 180_000,
  expect: { timeout: OWN_CLUSTER ? 60_000 : 30_000 },
  reporter: "list",
  grepInvert: OWN_CLUSTER ? /@sandbox/ : /@real/,
  use: {
    actionTimeout: 30_000,
    viewport: { width: 1200, height: 760 },
    launchOptions: {
      executablePath: process.env.PORTHOLE_TEST_CHROMIUM,
      args: ["--disable-quic", "--enable-unsafe-swiftshader"],
    },
  },
  projects: [
    { name: "e2e", testDir: "tests/e2e" },
    // Only the sandbox can choose its release.
    { name: "oldest", testDir: "tests/e2e", grep: OWN_CLUSTER ? [] : /@main/, use: { kubernetes: OLDEST } },
    { name: "bench", testDir: "tests/bench", testMatch: "*.bench.ts" },
    // Each of these has a `cargo xtask` of its own.
    { name: "tasks", testDir: "tests/tasks", testMatch: "*.task.ts" },
  ],
});
