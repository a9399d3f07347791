// Unmodified Kubernetes clients, through the gateway's TLS listener.

import { createHash, randomBytes } from "node:crypto";
import path from "node:path";
import { type Clients, serveClients } from "../support/clients.ts";
import { test as base, expect } from "../support/fixtures.ts";
import { type Finished, provided, run } from "../support/programs.ts";

const test = base.extend<{ clients: Clients }>({
  clients: async ({ serve, cluster, token }, use) => use(await serveClients(serve, cluster, token)),
});

for (const transport of ["WebSocket", "SPDY"]) {
  test(`kubectl exec works over ${transport}, with stdin's end and exit codes`, async ({ clients }) => {
    const spdy = transport === "SPDY";
    const kubectl = (args: string[], input?: Buffer): Promise<Finished> => clients.kubectl(args, { spdy, input });
    const failing = await kubectl(["exec", "-v=6", "test-pod", "--", "sh", "-c", "echo out; echo err >&2; exit 7"]);
    expect(failing).toMatchObject({ code: 7, stdout: "out\n", stderr: expect.stringMatching(/^err$/m) });
    expect(/verb="POST".*exec.*101/.test(failing.stderr), failing.stderr).toBe(spdy);

    const input = randomBytes(1 << 20);
    const sum = createHash("sha256").update(input).digest("hex");
    expect(await kubectl(["exec", "-i", "test-pod", "--", "sha256sum"], input)).toEqual({
      code: 0,
      stdout: `${sum}  -\n`,
      stderr: "",
    });
    expect((await kubectl(["get", "pods"])).stdout).toMatch(/^test-pod +1\/1 +Running/m);
    expect((await kubectl(["--as=root", "exec", "test-pod", "--", "true"])).stderr).toContain(
      "does not pass impersonation",
    );
  });
}

test("the Python client's stream() works, with stdin's end and exit codes", async ({ clients }) => {
  const { stdout, stderr } = await run(provided("PORTHOLE_TEST_PYTHON"), [
    path.join(import.meta.dirname, "exec_client.py"),
    clients.config(),
  ]);
  expect(stderr).toBe("");
  expect(JSON.parse(stdout)).toEqual([
    { stdout: "out\n", stderr: "err\n", code: 7 },
    { stdout: "200000\n", stderr: "", code: 0 },
  ]);
});
