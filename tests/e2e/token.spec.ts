// Pasting a token, and signing out.

import { TRANSPORTS } from "../support/direct.ts";
import { expect, test } from "../support/fixtures.ts";
import { handshakes } from "../support/http.ts";
import { expectTokenOnlyInSubprotocol, now, resigned } from "../support/tokens.ts";

for (const { isDirect, test } of TRANSPORTS) {
  const protocol = isDirect ? "v5.channel.k8s.io" : "v1.session.porthole";

  test(`test-sa signs in and runs a command, with the token only in the subprotocol of ${protocol}`, async ({
    ui,
    page,
    token,
    gateway,
  }) => {
    const sockets = await handshakes(page);
    const addresses: string[] = [];
    page.on("request", (request) => addresses.push(request.url()));
    await page.goto(ui.url);
    await expect(page.getByText("kubectl create token")).toBeVisible();
    await ui.submitToken(token);
    await expect(
      ui.button(RegExp(`test-ns.test-sa\\s*${isDirect ? "unverified · " : ""}expires in [78] h`)),
    ).toBeVisible();
    await ui.pick("test-pod");
    await ui.prompt();
    expect(await ui.run("echo $((6 * 7)) $(hostname)")).toBe("42 test-pod");
    expect(await ui.run("{ env; cat /proc/*/cmdline; } | grep -c 'eyJhbG[c]i'")).toBe("0");

    expectTokenOnlyInSubprotocol(sockets.at(-1), token, protocol);
    expect([...addresses, page.url(), gateway.log].join()).not.toContain(token);
    if (!isDirect) expect(gateway.log).toContain('"level":"DEBUG"');
    expect(await page.evaluate(() => JSON.stringify({ ...localStorage }) + document.cookie)).not.toContain(token);
    // Its 403 on the namespace list is expected, and is not worth a word.
    await expect(page.getByRole("alert")).toHaveCount(0);
  });

  test(`signing out forgets the token, hangs up and closes every socket of ${protocol}`, async ({
    ui,
    page,
    token,
    cluster,
  }) => {
    const sockets = await handshakes(page);
    await ui.shell(token);
    const pid = await ui.run("echo $$");
    expect(await page.evaluate(() => JSON.stringify({ ...sessionStorage }))).toContain(token);
    await ui.signOut();
    await expect(page.getByLabel("Token", { exact: true })).toHaveValue("");
    expect(await page.evaluate(() => sessionStorage.length)).toBe(0);
    await expect.poll(() => cluster.exec(`[ -d /proc/${pid} ] || echo gone`)).toBe("gone\n");
    await expect.poll(() => sockets.filter((socket) => !socket.closed).length).toBe(0);
    await expect(page.getByRole("alert")).toHaveCount(0);
  });
}

test("a token signs in however it was pasted", async ({ ui, token }) => {
  for (const pasted of [
    `  "Bearer ${token}"\n`,
    `Authorization: Bearer ${token.replace(/.{80}/g, "$&\r\n")}`,
    `token: ${Buffer.from(token).toString("base64")}`,
    JSON.stringify({ kind: "ExecCredential", status: { token } }, null, 2),
    `apiVersion: v1\nkind: Config\nusers:\n- name: me\n  user:\n    token: ${token}\n`,
  ]) {
    await ui.signIn(pasted);
    await ui.signOut();
  }
});

test("a token that is no JWT signs in, with its expiry unknown", async ({ ui, cluster }) => {
  await ui.signIn(await cluster.kubectl(["config", "view", "--minify", "--raw"]));
  await expect(ui.button(/admin\s*expiry unknown/)).toBeVisible();
});

test("tokens of each length modulo 3, and a very long one, open a shell @sandbox", async ({ ui, cluster, token }) => {
  const tokens = [0, 1, 2, 12_000].map((length) => resigned(cluster, token, { padding: "?".repeat(length) }));
  expect(new Set(tokens.map((each) => each.length % 3)).size).toBe(3);
  for (const each of tokens) {
    await ui.shell(each);
    await ui.signOut();
  }
});

test("a refused token says why, and is not kept", async ({ ui, page, cluster, token }) => {
  await page.goto(ui.url);
  await ui.submitToken("not-the-token");
  await expect(ui.diagnosis).toContainText("Unauthorized");
  await expect(ui.diagnosis.locator(".broken")).toContainText("Authentication");
  await ui.submitToken(token.slice(0, -20));
  await expect(ui.diagnosis).toContainText("cut short");
  await ui.submitToken(await cluster.token("test-sa", "--audience=vault"));
  await expect(ui.diagnosis).toContainText(/vault[^]*kubectl create token test-sa -n test-ns/);
  await ui.submitToken("users:\n- name: me\n  user:\n    exec: {command: aws, args: [eks, get-token]}");
  await expect(page.getByRole("alert")).toContainText(/plugin[^]*aws eks get-token/);
  expect(await page.evaluate(() => sessionStorage.length)).toBe(0);
});

test("an expired token says when it expired @sandbox", async ({ ui, page, cluster, token }) => {
  await page.goto(ui.url);
  await ui.submitToken(resigned(cluster, token, { exp: Date.UTC(2024, 2, 5) / 1000, nbf: 0, iat: 0 }));
  await expect(ui.diagnosis).toContainText(/expired.*2024-03-05/);
  await ui.submitToken(resigned(cluster, token, { nbf: now() + 3600 }));
  await expect(ui.diagnosis).toHaveAttribute("data-code", "token-not-yet-valid");
});

test("once the cluster's issuer is known, another cluster's token is told apart @sandbox", async ({
  ui,
  cluster,
  token,
}) => {
  await ui.signIn(token);
  await ui.signOut();
  await ui.submitToken(resigned(cluster, token, { iss: "https://other.test", aud: ["https://other.test"] }));
  await expect(ui.diagnosis).toHaveAttribute("data-code", "token-other-issuer");
});

test("the page says that it is the sandbox @sandbox", async ({ ui, page }) => {
  await page.goto(ui.url);
  await expect(page.getByText("This is the sandbox")).toBeVisible();
});
