// Recording, the stores, and the page that replays.

import { randomUUID } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { type Ended, Library, relayed, storeRecording, test } from "../support/audit.ts";
import { NAMESPACE, OLDEST, OWN_CLUSTER, unique } from "../support/cluster.ts";
import { expect } from "../support/fixtures.ts";
import { inspect } from "../support/look.ts";
import { certificate, scratch } from "../support/network.ts";
import { download, toolLink } from "../support/operations.ts";
import { Portal, Site, terminal } from "../support/portal.ts";
import { Process, freePort, provided, run } from "../support/programs.ts";

const numbers = (count: number): string => Array.from({ length: count }, (_, index) => `${index + 1}\r\n`).join("");

test("a shell is recorded whole, in sight of its owner and guests, and replays @main", async ({
  ui,
  colleague,
  serve,
  audit,
  cluster,
  token,
  kubernetes,
}) => {
  const gateway = await serve(audit.flags("on"));
  [ui, colleague] = [ui.at(gateway.url), colleague.at(gateway.url)];
  const { page } = ui;
  const scripts: string[] = [];
  page.on("request", (request) => /\/player-.*\.js$/.test(request.url()) && scripts.push(request.url()));
  await ui.shell(token);
  await expect(ui.pane.locator(".recorded")).toHaveText("Recorded");
  await ui.button("Share").click();
  await ui.button("Make a link").click();
  await colleague.signIn(token, new URL(await page.getByRole("dialog").locator("pre").innerText()).hash);
  await expect(colleague.pane.locator(".recorded")).toHaveText("Recorded");
  await page.keyboard.press("Escape");
  await ui.reload();
  await expect(ui.pane.locator(".recorded")).toHaveText("Recorded");

  await ui.enter("stty -echo; echo re''ady; read secret; stty echo");
  await ui.shows(/^ready$/m);
  await ui.enter("hunter2");
  await ui.prompt();
  const before = await ui.terminal(({ cols }) => cols);
  await page.setViewportSize({ width: 900, height: 600 });
  await expect.poll(() => ui.terminal(({ cols }) => cols)).toBeLessThan(before);
  const size = await ui.terminal(({ cols, rows }) => `${cols}x${rows}`);
  await expect.poll(async () => (await ui.run("stty size")).split(" ").reverse().join("x")).toBe(size);
  // A real node may be emulated, and slow.
  const count = OWN_CLUSTER ? 3000 : 300_000;
  await ui.enter(String.raw`seq ${count} | cat; printf 'pr\342\202'; sleep 0.2; printf '\254ce\n'; exit`);
  const { recording } = await audit.line({ action: "exec", event: "end", exitCode: 0 });
  const cast = await new Library(gateway, cluster, token).cast(recording);
  expect(cast.output.includes(`${numbers(count)}pr€ce\r\n`)).toBe(true);
  expect([cast.of("r").at(-1), cast.of("i"), cast.text.includes("hunter2")]).toEqual([size, [], false]);
  expect(fs.statSync(audit.store).mode & 0o777).toBe(0o700);

  await relayed(gateway, cluster, token, "echo '<b>short</b>'");
  await audit.line({ protocol: "channel", event: "end" });
  await ui.button("Recordings").click();
  const rows = page.getByRole("list", { name: "Recordings" }).getByRole("listitem");
  await expect(rows).toHaveText([/echo .*<b>short<\/b>/, /test-ns \/ test-pod.*shell/]);
  await expect(rows.last()).toContainText(kubernetes === OLDEST ? "whom the cluster does not name" : "test-sa");
  expect(scripts).toEqual([]);
  await rows.first().getByRole("button", { name: "Replay" }).click();
  await expect(page.locator(".ap-term")).toContainText("<b>short</b>");
  expect(scripts).toHaveLength(1);
  await ui.button(/^Close Recordings \d/).click();
  await expect(page.locator(".ap-term")).toHaveCount(0);
  await ui.button("Recordings").click();

  const [saved] = await Promise.all([page.waitForEvent("download"), rows.last().getByText("Download").click()]);
  expect([saved.url(), saved.suggestedFilename()]).toEqual([
    expect.stringMatching(/^blob:/),
    expect.stringMatching(/^test-pod-.*\.cast$/),
  ]);
  expect(fs.readFileSync(await saved.path(), "utf8") === cast.text).toBe(true);

  fs.rmSync(audit.store, { recursive: true });
  await rows.first().getByRole("button", { name: "Replay" }).click();
  await expect(page.getByRole("alert")).toContainText("There is no such recording");
  await ui.button("Recordings").click();
  await ui.button("Refresh").click();
  await expect(page.getByText("No recordings yet.")).toBeVisible();
  await inspect(page, "no recordings");
});

test("a recording is for its owner, and for those whom the cluster calls auditors", async ({
  ui,
  serve,
  audit,
  cluster,
  token,
  defer,
}) => {
  const [gateway, other, auditor, chief] = await Promise.all([
    serve(audit.flags("on")),
    cluster.userWith("shell"),
    cluster.userWith("auditor"),
    cluster.userWith("logs"),
  ]);
  const as = (token: string): Library => new Library(gateway, cluster, token);
  const role = unique("auditor");
  const rules = JSON.parse(await cluster.kubectl(["get", "role", "porthole-auditor", "-o", "jsonpath={.rules}"]));
  await cluster.apply({
    apiVersion: "rbac.authorization.k8s.io/v1",
    kind: "ClusterRole",
    metadata: { name: role },
    rules,
  });
  await cluster.kubectl([
    "create",
    "clusterrolebinding",
    role,
    `--clusterrole=${role}`,
    `--serviceaccount=${NAMESPACE}:${chief.name}`,
  ]);
  defer(() => cluster.kubectl(["delete", "clusterrole,clusterrolebinding", role]));
  await relayed(gateway, cluster, token, "echo private");
  const id = `${(await audit.line({ event: "end", exitCode: 0 })).recording}`;
  // What was refused leaves no recording.
  expect((await relayed(gateway, cluster, auditor.token, "true")).status).toContain("forbidden");

  // Copies of it, as if from another namespace on each of 60 earlier days.
  const folder = (id: string): string => path.join(audit.store, cluster.name, id.slice(0, 8), id);
  const older = Array.from(
    { length: 60 },
    (_, index) => `${2019 - index}0101${id.slice(8).replace(NAMESPACE, "elsewhere")}`,
  );
  for (const copy of older) fs.cpSync(folder(id), folder(copy), { recursive: true });
  const visible = async (token: string, query = ""): Promise<string[]> => {
    const ids = [];
    for (let before: string | null = ""; before !== null;) {
      const { recordings, next } = await as(token).list(`${query}&before=${before}`);
      [before] = [next, ids.push(...recordings.map((recording) => recording.id))];
    }
    return ids;
  };
  expect(await visible(await cluster.token("test-sa"))).toEqual([id, ...older]);
  expect(await visible(other.token, `namespace=${NAMESPACE}`)).toEqual([]);
  expect(await visible(auditor.token, `namespace=${NAMESPACE}`)).toEqual([id]);
  expect(await visible(auditor.token)).toEqual([id]);
  expect(await visible(other.token, "user=test-sa")).toEqual([]);
  expect(await visible(auditor.token, "namespace=elsewhere")).toEqual([]);
  await expect.poll(() => visible(chief.token)).toEqual([id, ...older]);
  expect(await visible(chief.token, "mine")).toEqual([]);
  const statuses = (id: unknown): Promise<number[]> =>
    Promise.all(
      [token, other.token, auditor.token, chief.token, "wrong"].map(
        async (token) => (await as(token).get(`/${id}`)).status,
      ),
    );
  expect(await statuses(id)).toEqual([200, 403, 200, 200, 401]);
  expect(await statuses(older[0])).toEqual([200, 403, 403, 200, 401]);
  expect(await statuses("..%2F..%2Faudit.jsonl")).toEqual([404, 404, 404, 404, 401]);
  const replay = { action: "replay", recording: id, event: "end" };
  await audit.line({
    ...replay,
    user: expect.stringContaining(other.name),
    outcome: "denied",
    code: "recording-refused",
  });
  await audit.line({ ...replay, user: expect.stringContaining(auditor.name), outcome: "succeeded" });

  ui = ui.at(gateway.url);
  await ui.signIn(chief.token, toolLink(ui, "recordings"));
  const rows = ui.page.getByRole("list", { name: "Recordings" }).getByRole("listitem");
  await expect(rows).toHaveCount(50);
  await ui.button("Show older").click();
  await expect(rows).toHaveCount(61);
  await ui.page.getByLabel("Only mine").check();
  await expect(rows).toHaveCount(0);
});

test("a recording is found by its filters or its id, and its text by a search", async ({
  ui,
  serve,
  audit,
  cluster,
}) => {
  const [gateway, auditor] = await Promise.all([serve(audit.flags("on")), cluster.userWith("auditor")]);
  const store = (started: string, about: object, events: unknown[] = []): string =>
    storeRecording(audit.store, cluster.name, new Date(started), about, events);
  const ann = { user: "ann", namespace: NAMESPACE, pod: "db-0", reason: "INC-1 <i>slow</i>" };
  const id = store("2026-03-02T09:00:00Z", ann, [
    [0.1, "o", "\x1b]0;title\x07$ drop tabel\b\b\x1b[K"],
    [0.2, "o", "le\r\n\x1b[3"],
    [600, "o", "1mneedle (1)\x1b[0m\r\n"],
    [1200, "o", "\x1b[2J\x1b[Hthe end\r\n"],
  ]);
  store("2026-03-03T09:00:00Z", { ...ann, pod: "web-0", reason: "INC-2" });
  store("2026-03-04T09:00:00Z", { ...ann, user: "bob" });
  store("2026-03-05T09:00:00Z", { ...ann, namespace: "elsewhere" });

  // The link names a namespace that they do not audit.
  ui = ui.at(gateway.url);
  const { page } = ui;
  await ui.signIn(auditor.token, `#/${cluster.name}/!recordings/default`);
  const rows = page.getByRole("list", { name: "Recordings" }).getByRole("listitem");
  await expect(rows).toHaveCount(3);
  await expect(page.getByText(`as an auditor everyone’s in ${NAMESPACE}.`)).toBeVisible();
  await inspect(page, "recordings");
  for (const [label, value, expected] of [
    ["User", "ANN", [/web-0/, /db-0.*ann/]],
    ["Pod", "web", [/web-0/]],
    ["Reason", "<i>", [/<i>slow<\/i>.*bob/, /ann/]],
    ["Namespace", "elsewhere", []],
    ["From", "2026-03-03T23:59", [/bob/]],
    ["Until", "2026-03-02T23:59", [/db-0.*ann/]],
  ] as const) {
    await page.getByLabel(label, { exact: true }).fill(value);
    await ui.button("Filter").click();
    await expect(page.getByText("Looking for recordings")).toBeHidden();
    await expect(rows).toHaveText([...expected]);
    await page.getByLabel(label, { exact: true }).clear();
  }

  await expect(page).toHaveURL(/\/default\?until=2026-03-0[^&]+$/);
  await page.reload();
  await expect(rows).toHaveText([/db-0.*ann/]);
  await expect(page.getByLabel("Until")).toHaveValue("2026-03-02T23:59");
  await page.evaluate(() => (location.hash = location.hash.replace(/\?.*/, "?user=bob")));
  await expect(rows).toHaveText([/bob/]);
  await expect(page.getByLabel("User", { exact: true })).toHaveValue("bob");

  await page.getByLabel("A recording’s id").fill(JSON.stringify({ action: "exec", recording: id }));
  await page.keyboard.press("Enter");
  await expect(page).toHaveURL(new RegExp(`/!recordings/${NAMESPACE}/${id}$`));
  await page.reload();
  const screen = page.locator(".ap-term");
  await page.getByLabel("Search its text").fill("the END");
  await page.keyboard.press("Enter");
  await expect(screen).toContainText("the end");
  await page.getByLabel("Search its text").fill("le (");
  await page.getByRole("button", { name: "10:00 needle (1)" }).click();
  await expect(screen).toContainText("needle (1)");
  await expect(page.getByText("The player’s clock leaves out long pauses")).toBeVisible();
  await inspect(page, "a search in a replay");
  const [field, match] = await Promise.all(
    [page.getByLabel("Search its text"), page.getByRole("button", { name: "needle" })].map((it) => it.boundingBox()),
  );
  expect([match?.x, match?.width]).toEqual([field?.x, field?.width]);
  expect(match?.y).toBeLessThan((field?.y ?? 0) + 150);
  await expect(screen).not.toContainText("the end");
  const saved = await download(ui, "Save the text");
  expect(fs.readFileSync(await saved.path(), "utf8")).toBe("$ drop table\nneedle (1)\nthe end\n");
});

test("where it is required, only what can be recorded runs", async ({
  ui,
  serve,
  withKubectl,
  audit,
  cluster,
  token,
}) => {
  const flags = [...audit.flags("required"), "--recording-input"];
  const [[kubectl], gateway, reader] = await Promise.all([withKubectl(flags), serve(flags), cluster.userWith("logs")]);
  const library = new Library(gateway, cluster, token);
  expect(await kubectl(["exec", "-i", "test-pod", "--", "sh"], { input: "echo o''ut" })).toEqual({
    code: 0,
    stdout: "out\n",
    stderr: "",
  });
  // Closing stdin needs v5, whose success proves nothing.
  const piped = await library.cast((await audit.line({ event: "end", outcome: "unknown" })).recording);
  expect([piped.of("i").join(""), piped.output]).toEqual(["echo o''ut", "out\r\n"]);
  expect((await relayed(gateway, cluster, token, "echo hi", true)).output).toBe(
    "Porthole: this session is recorded, and so is all that you type.\r\nhi\r\n",
  );

  const mark = `/tmp/${unique("ran")}`;
  const touch = ["exec", "test-pod", "--", "touch", mark];
  expect((await kubectl(touch, { spdy: true })).stderr).toContain("cannot record SPDY");
  await audit.line({ protocol: "spdy", outcome: "denied", code: "not-recorded" });
  expect((await kubectl(touch, { token: reader.token })).stderr).toMatch(/cannot \w+ resource "pods\/exec"/);

  ui = ui.at(gateway.url);
  await ui.signIn(token, toolLink(ui, "run", "test-pod"));
  await expect(ui.page.getByText("It is recorded, with its output.")).toBeVisible();
  const runOnMany = async (command: string): Promise<void> => {
    await ui.page.getByRole("textbox", { name: "Command" }).fill(command);
    await ui.page.keyboard.press("Enter");
    await ui.button("Run it").click();
  };
  await runOnMany("echo ma''ny");
  await expect(ui.page.getByText("Finished in 1 pod")).toBeVisible();
  expect((await library.cast((await audit.line({ action: "run", event: "end" })).recording)).output).toBe("many\r\n");

  // No folder can be made where a file is.
  fs.rmSync(audit.store, { recursive: true });
  fs.writeFileSync(audit.store, "");
  await runOnMany(`touch ${mark}`);
  await expect(ui.diagnosis).toHaveAttribute("data-code", "not-recorded");
  expect((await kubectl(touch)).stderr).toContain("the recording could not start");
  const attacher = await cluster.userWith("attach");
  expect((await kubectl(["attach", "test-pod"], { token: attacher.token })).stderr).toContain(
    "the recording could not start",
  );
  await ui.page.goto(ui.url + ui.link("test-pod"));
  await expect(ui.pane.locator(".diagnosis")).toHaveAttribute("data-code", "not-recorded");
  await expect(ui.diagnosis).not.toContainText(audit.store);
  expect(await cluster.exec(`ls ${mark} 2>/dev/null || echo none`)).toBe("none\n");

  const lenient = await serve(["--recording=on", "--recording-store", path.join(scratch(), "store")]);
  expect((await relayed(lenient, cluster, token, "echo hi", true)).output).toBe(
    "Porthole: this session is recorded.\r\nhi\r\n",
  );
});

for (const mode of ["required", "on"]) {
  test(`a store that fills up midway says so, and harms nothing else (${mode})`, async ({
    ui,
    audit,
    cluster,
    token,
    defer,
  }) => {
    fs.mkdirSync(audit.store);
    const mounts = ["--die-with-parent", "--dev-bind", "/", "/", "--size", "262144", "--tmpfs", audit.store];
    const flags = ["serve", "--listen=127.0.0.1:0", "--kubeconfig", cluster.kubeconfig, ...audit.flags(mode)];
    const confined = new Process("bwrap", [...mounts, provided("PORTHOLE_BIN"), ...flags]);
    defer(() => confined.stop());
    await confined.until(() => confined.stdout.endsWith("/\n"));
    const gateway = { url: /http\S+/.exec(confined.stdout)?.[0] ?? "" };
    const [library, full] = [
      new Library(gateway, cluster, token),
      "the recording could not go on, because its store is full",
    ];
    ui = ui.at(gateway.url);
    await ui.shell(token);
    const pid = await ui.run("echo ear''ly >&2; echo $$").then((text) => text.split("\n")[1]);
    const { recording } = await audit.line({ event: "start", action: "exec" });
    await expect.poll(async () => (await library.cast(recording)).output).toContain("early");
    // This one starts while there is room, and floods once the shell has.
    const go = `/tmp/${unique("go")}`;
    const raw = relayed(gateway, cluster, token, `until [ -e ${go} ]; do sleep 0.1; done; seq 500000 | cat`, true);
    await audit.line({ event: "start", protocol: "channel" });
    const flood = (): Promise<Ended> => cluster.exec(`touch ${go}`).then(() => raw);
    await ui.enter(`seq 300000 | cat${mode === "required" ? "; sleep 900" : ""}`);
    if (mode === "required") {
      await expect(ui.pane.locator(".prompt")).toContainText(/requires a recording.*still runs/);
      await ui.button("End it").click();
      await expect.poll(() => cluster.hasProcess(pid ?? "")).toBe(false);
      await ui.button("Details").click();
      await expect(ui.diagnosis).toContainText(full);
      await audit.line({ event: "end", recording, outcome: "closed", code: "not-recorded", recordingError: full });
      const { status } = await flood();
      expect(JSON.parse(status)).toMatchObject({ status: "Failure", message: expect.stringContaining(full) });
    } else {
      await expect(ui.pane.locator(".recorded")).toHaveText("Recording failed");
      await ui.shows(/^300000\n.*[#$]$/m);
      await ui.enter("exit 3");
      await audit.line({ event: "end", recording, exitCode: 3, recordingError: full });
      const { output } = await flood();
      const warning = `Porthole: ${full}. This session goes on unrecorded.\r\n`;
      expect([output.includes(warning), output.replace(warning, "").endsWith(numbers(500_000))]).toEqual([true, true]);
    }
    expect((await library.cast(recording)).output).toContain("early");
    expect(confined.stderr).toContain("No space left on device");
    expect((await fetch(`${gateway.url}readyz`)).status).toBe(200);
    expect((await library.list()).recordings.at(-1)).toMatchObject({ id: recording });
  });
}

test("in S3, a killed gateway's recording plays from another, until its retention", async ({
  ui,
  serve,
  audit,
  cluster,
  token,
  defer,
}) => {
  const [home, port, { ca, cert, key }, secret] = [scratch(), await freePort(), await certificate(), randomUUID()];
  for (const folder of ["data/casts", "certs"]) fs.mkdirSync(path.join(home, folder), { recursive: true });
  fs.copyFileSync(cert, path.join(home, "certs/public.crt"));
  fs.copyFileSync(key, path.join(home, "certs/private.key"));
  const minio = new Process(
    provided("PORTHOLE_TEST_MINIO"),
    ["server", `--address=127.0.0.1:${port}`, "--certs-dir=certs", "data"],
    {
      cwd: home,
      env: {
        HOME: home,
        MINIO_ROOT_USER: "porthole",
        MINIO_ROOT_PASSWORD: secret,
        MINIO_UPDATE: "off",
        MINIO_BROWSER: "off",
      },
    },
  );
  defer(() => minio.stop("SIGKILL"));
  await minio.until(() => /^API: /m.test(minio.stdout + minio.stderr));
  // With keys, the gateway asks no metadata service for any.
  const endpoint = `https://127.0.0.1:${port}`;
  const env = {
    ...{ AWS_ACCESS_KEY_ID: "porthole", AWS_SECRET_ACCESS_KEY: secret, AWS_SESSION_TOKEN: undefined },
    ...{ AWS_ENDPOINT_URL: endpoint, AWS_ENDPOINT: undefined, AWS_ENDPOINT_URL_S3: undefined, SSL_CERT_FILE: ca },
    // Requests to the store use no proxy. This one would not work.
    HTTPS_PROXY: `http://127.0.0.1:${port}`,
  };
  const flags = audit.flags("required", "s3://casts/team/a");
  const [doomed, survivor] = await Promise.all([serve(flags, env), serve(flags, env)]);
  const library = new Library(survivor, cluster, token);
  await expect.poll(async () => (await library.get("")).status).toBe(200);

  await relayed(survivor, cluster, token, "seq 300000 | cat");
  const { recording: finished } = await audit.line({ event: "end", exitCode: 0 });
  expect((await library.cast(finished)).output === numbers(300_000)).toBe(true);
  ui = ui.at(doomed.url);
  await ui.shell(token);
  await ui.run("echo be''fore");
  const { recording } = await audit.line({ event: "start", protocol: "session" });
  await expect.poll(async () => (await library.cast(recording)).output).toContain("before");
  await doomed.process.stop("SIGKILL");
  expect(fs.readdirSync(path.join(home, "data/casts/team/a"))).toEqual([cluster.name]);

  ui = ui.at(survivor.url);
  ui.page.once("dialog", (dialog) => dialog.accept());
  await ui.signIn(token, toolLink(ui, "recordings"));
  const row = ui.page.getByRole("listitem").filter({ hasText: "still running, or cut off" });
  await row.getByRole("button", { name: "Replay" }).click();
  await expect(ui.page.locator(".ap-term")).toContainText("before");
  expect([(await library.list("pod=test-")).recordings.length, (await library.list("pod=x")).recordings]).toEqual([
    2,
    [],
  ]);

  const refusal = async (changes: NodeJS.ProcessEnv): Promise<string> => {
    const gateway = await serve(flags, { ...env, ...changes });
    const { status } = await relayed(gateway, cluster, token, "true");
    expect(gateway.log).not.toContain(secret);
    return status;
  };
  expect(await refusal({ AWS_SECRET_ACCESS_KEY: "wrong" })).toContain("its store refuses the gateway");
  expect(await refusal({ SSL_CERT_FILE: (await certificate()).ca })).toContain("the recording could not start");
  const plain = await run(
    provided("PORTHOLE_BIN"),
    ["serve", "--listen=127.0.0.1:0", "--kubeconfig", cluster.kubeconfig, ...flags],
    {
      env: { ...env, AWS_ENDPOINT_URL: `http://127.0.0.1:${port}` },
    },
  );
  expect(plain).toMatchObject({ code: 1, stderr: expect.stringContaining("AWS_ALLOW_HTTP") });

  // One with no end could still be running, so it is kept for longer.
  await serve([...flags, "--recording-retention=1s"], env);
  await expect.poll(async () => (await library.list()).recordings.map(({ id }) => id)).toEqual([recording]);
});

test("an element shows that typing is recorded", async ({ ui, serve, audit, cluster, token, defer }) => {
  const site = await Site.start(defer);
  ui = ui.at((await serve([...audit.flags("on"), "--recording-input", "--allow-origin", site.origin])).url);
  const portal = await Portal.start(ui, site, token);
  await portal.show(terminal());
  const shell = portal.find();
  await shell.enterShell();
  await expect(shell.pane.getByText("Recorded with typing")).toBeVisible();
  await shell.enter("exit");
  const { recording } = await audit.line({ event: "end", exitCode: 0 });
  expect((await new Library(ui, cluster, token).cast(recording)).of("i").join("")).toContain("exit\r");
});
