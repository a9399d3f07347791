// The Files tool, and files dropped on a terminal, as a user with just deploy/rbac/files.yaml.

import { createHash, randomBytes } from "node:crypto";
import fs from "node:fs";
import type { Download } from "@playwright/test";
import { BUSYBOX } from "../support/cluster.ts";
import type { Console } from "../support/console.ts";
import { test as base, expect } from "../support/fixtures.ts";
import { inspect } from "../support/look.ts";
import { Wire } from "../support/network.ts";
import { browse, dashPod, download, drop, md5, nothingLeft, toolLink, transfers } from "../support/operations.ts";
import { requireConfinement } from "../support/pods.ts";
import { run } from "../support/programs.ts";

const test = base.extend<{ pod: string }, { user: string }>({
  user: [async ({ cluster }, use) => use((await cluster.userWith("files")).token), { scope: "worker" }],
  pod: async ({ cluster }, use) => use(await cluster.pod()),
});

test.beforeEach(({ cluster }) => requireConfinement(cluster));

function upload(ui: Console, files: Record<string, string | Buffer>): Promise<void> {
  const each = Object.entries(files).map(([name, data]) => ({ name, mimeType: "", buffer: Buffer.from(data) }));
  return ui.page.locator("input[type=file][multiple]").setInputFiles(each);
}

/** The text of a regular file in a downloaded archive. */
async function unpacked(archive: Download, file: string): Promise<string> {
  const out = fs.mkdtempSync(test.info().outputPath("out"));
  expect((await run("tar", ["-xf", await archive.path(), "-C", out])).code).toBe(0);
  expect(fs.lstatSync(`${out}/${file}`).isFile()).toBe(true);
  return fs.readFileSync(`${out}/${file}`, "utf8");
}

async function open(ui: Console, token: string, pod: string, folder: string): Promise<void> {
  await ui.signIn(token, toolLink(ui, "files", pod));
  await browse(ui, folder);
  await expect(ui.button("Download bin")).toBeHidden();
}

test("any name and an empty file go up and come down as they are @main", async ({ ui, cluster, user, pod }) => {
  await cluster.exec("mkdir '/tmp/a b'", pod);
  await open(ui, user, pod, "/tmp");
  await ui.button("a b").click();
  await expect(ui.page.getByText("This folder is empty.")).toBeVisible();
  const names = ['it\'s "quoted"', "$(touch pwned) `x` *", "-rf", "two\nlines", "größe 日本", "a\\n%41", ".hidden"];
  const files = { ...Object.fromEntries(names.map((name) => [name, randomBytes(700_000)])), empty: Buffer.alloc(0) };
  await upload(ui, files);
  await expect(transfers(ui).filter({ hasText: "Checked" })).toHaveCount(8);
  const listed = await cluster.exec(`cd '/tmp/a b'; printf '%s/' .[!.]* *`, pod);
  expect(listed.split("/").sort()).toEqual(["", ...Object.keys(files)].sort());
  await expect(ui.page.getByRole("row").filter({ hasText: "700 kB" })).toHaveCount(7);
  for (const [name, data] of Object.entries(files)) {
    const saved = await download(ui, `Download ${name.replace("\n", "␊")}`);
    expect(fs.readFileSync(await saved.path()).equals(data), name).toBe(true);
    if (name.startsWith("gr")) expect(saved.suggestedFilename()).toBe(name);
  }
  await nothingLeft(cluster, pod);
  await browse(ui, "/nowhere");
  await expect(ui.page.getByText("There is no folder /nowhere")).toBeVisible();
});

test("a ConfigMap volume's contents arrive, alone or as a folder", async ({ ui, cluster, user }) => {
  await cluster.apply({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "files" }, data: { key: "value" } });
  const volumeMounts = [{ name: "config", mountPath: "/config" }];
  const containers = [{ name: "app", image: "localhost/busybox:1", command: ["sleep", "86400"], volumeMounts }];
  const pod = await cluster.pod([], {}, { containers, volumes: [{ name: "config", configMap: { name: "files" } }] });
  // Where the node mounts no such volume, this is a kubelet's layout of one.
  const layout = "mkdir -p /config/..1; cd /config; printf value >..1/key; ln -s ..1 ..data; ln -s ..data/key key";
  await cluster.exec(`[ -e /config/key ] || { ${layout}; }`, pod);
  await open(ui, user, pod, "/config");
  const file = await download(ui, "Download key");
  expect(fs.readFileSync(await file.path(), "utf8")).toBe("value");
  expect(file.url()).toMatch(/\/api\/downloads\/[0-9a-f]{44}$/);
  expect((await fetch(file.url())).status).toBe(410);

  const folder = await download(ui, "Download");
  expect(folder.suggestedFilename()).toBe("config.tar");
  expect(await unpacked(folder, "config/key")).toBe("value");
  await expect(transfers(ui).last()).toContainText(/\/config.*Checked/);

  await ui.page.getByLabel("Path").fill("/proc/self/status");
  expect(fs.readFileSync(await (await download(ui, "Download")).path(), "utf8")).toContain("Pid:");
});

test("links are followed, and files that change under GNU's tar are only a warning", async ({ ui, cluster, user }) => {
  const pod = await dashPod(cluster);
  await cluster.exec(
    "cd /tmp; mkdir real; echo old >real/f; ln -s real d; ln -s d/f a; ln -s /tmp/a b; ln -s c c",
    pod,
  );
  await open(ui, user, pod, "/tmp");
  for (const [name, words] of Object.entries({ b: "Checked", c: "The link /tmp/c cannot be followed" })) {
    await upload(ui, { [name]: "new" });
    await ui.button("Replace it").click();
    await expect(transfers(ui).last()).toContainText(words);
  }
  await ui.page.getByLabel("Path").fill("/tmp/d/");
  expect(await unpacked(await download(ui, "Download"), "d/f")).toBe("new");

  // Stand-ins for a `tar` that exits with 1.
  for (const [maker, words] of Object.entries({ GNU: "Some files changed while", other: "Not transferred" })) {
    const script = `#!/bin/sh\n[ $1 = --version ] && echo ${maker} && exit\nbusybox tar "$@"; exit 1`;
    await cluster.exec(`rm /bin/tar; echo '${script}' >/bin/tar; chmod +x /bin/tar`, pod);
    await ui.button("Download").click();
    await expect(transfers(ui).last()).toContainText(words);
  }
});

test("an upload asks before it overwrites, keeps the mode, and fails whole", async ({ ui, cluster, user }) => {
  const pod = await dashPod(cluster);
  await cluster.exec("echo old >/tmp/f; chmod 750 /tmp/f", pod);
  const state = (): Promise<string> => cluster.exec("ls -A /tmp; stat -c %a /tmp/f; cat /tmp/f", pod);
  await open(ui, user, pod, "/tmp");
  await upload(ui, { f: "new\n" });
  await expect(transfers(ui)).toContainText("That file exists");
  await inspect(ui.page, "a file in an upload's way");
  expect(await state()).toBe("f\n750\nold\n");
  await ui.button("Replace it").click();
  await expect(transfers(ui)).toContainText("Checked");
  expect(await state()).toBe("f\n750\nnew\n");

  // Stand-ins for `dd` into a file: one writes to a full device, one damages the data, and one is slow to start.
  const fail = async (dd: string, words: string, act?: () => Promise<void>): Promise<void> => {
    const script = `#!/bin/sh\n[ -f /proc/self/fd/1 ] || exec busybox dd "$@"\n${dd}`;
    await cluster.exec(`rm /bin/dd; echo '${script}' >/bin/dd; chmod +x /bin/dd`, pod);
    await ui.button("Dismiss").click();
    await upload(ui, { f: Buffer.alloc(3_000_000, "a") });
    await ui.button("Replace it").click();
    await act?.();
    await expect(transfers(ui)).toContainText(words);
  };
  await fail('busybox dd "$@" >/dev/full', "No space left on device");
  await fail('busybox dd "$@" | tr a b', "checksums differ");
  await expect.poll(state).toBe("f\n750\nnew\n");
  await fail('until [ -e /root/go ]; do sleep 0.1; done; busybox dd "$@"', "Cancelled", async () => {
    await expect.poll(() => cluster.exec("ls -A /tmp", pod)).toContain(".porthole-");
    await inspect(ui.page, "a transfer in progress");
    await ui.button("Cancel").click();
    await cluster.exec("touch /root/go", pod);
  });
  await expect.poll(state).toBe("f\n750\nnew\n");
});

test("from a debug container, paths under /proc/1/root stay in its target", async ({ ui, cluster, user, pod }) => {
  const layout = (words: string): string =>
    `mkdir -p /tmp/real; echo ${words} >/tmp/real/f; ln -s /tmp/real /tmp/d; ln -s /tmp/d/../real/f /tmp/link`;
  await cluster.exec(layout("target"), pod);
  const script = `${layout("debug")}; exec sleep 86400`;
  await cluster.kubectl(["debug", pod, "--target=app", "-c", "debug", `--image=${BUSYBOX}`, "--", "sh", "-c", script]);
  const own = (): Promise<string> => cluster.kubectl(["exec", pod, "-c", "debug", "--", "cat", "/tmp/link"]);
  await expect.poll(() => own().catch(String)).toBe("debug\n");
  await ui.signIn(user, toolLink(ui, "files", pod, "debug"));
  await browse(ui, "/proc/1/root/tmp");
  expect(fs.readFileSync(await (await download(ui, "Download link")).path(), "utf8")).toBe("target\n");
  await upload(ui, { link: "new" });
  await ui.button("Replace it").click();
  await expect(transfers(ui).last()).toContainText("Checked");
  expect([await cluster.exec("cat /tmp/real/f", pod), await own()]).toEqual(["new", "debug\n"]);
  await ui.page.getByLabel("Path").fill("/proc/1/root/tmp/d");
  expect(await unpacked(await download(ui, "Download"), "real/f")).toBe("new");
});

test("a large upload is whole, with or without dd", async ({ ui, cluster, user }) => {
  const [pod, data] = [await dashPod(cluster), randomBytes(8 * 1024 * 1024 + 65_536 + 1)];
  const sum = createHash("md5").update(data).digest("hex");
  await open(ui, user, pod, "/tmp");
  for (const name of ["with", "without"]) {
    await upload(ui, { [name]: data });
    await expect(transfers(ui).filter({ hasText: `/tmp/${name}` })).toContainText("Checked");
    expect(await cluster.exec(`rm -f /bin/dd; md5sum </tmp/${name}`, pod)).toContain(sum);
  }
});

test("a file that is gone before it is read is not uploaded", async ({ ui, cluster, user, pod }) => {
  const local = test.info().outputPath("f");
  fs.writeFileSync(local, "new");
  await cluster.exec("echo old >/tmp/f", pod);
  await open(ui, user, pod, "/tmp");
  await ui.page.locator("input[type=file][multiple]").setInputFiles(local);
  await expect(transfers(ui)).toContainText("That file exists");
  fs.rmSync(local);
  await ui.button("Replace it").click();
  await expect(transfers(ui)).toContainText("The browser cannot read the file");
  await expect.poll(() => cluster.exec("ls -A /tmp; cat /tmp/f", pod)).toBe("f\nold\n");
});

test("a listing or a folder's download that is given up leaves no process", async ({ ui, cluster, user }) => {
  const pod = await dashPod(cluster);
  await open(ui, user, pod, "/tmp");
  const stall = (tool: string): Promise<string> =>
    cluster.exec(`rm /bin/${tool}; printf '#!/bin/sh\\nexec sleep 777' >/bin/${tool}; chmod +x /bin/${tool}`, pod);
  const stalled = (): Promise<void> => expect.poll(() => cluster.exec("ps", pod)).toMatch(/sleep 777$/m);
  await stall("stat");
  await browse(ui, "/etc");
  await stalled();
  // An empty folder needs no `stat`.
  await ui.page.getByLabel("Path").fill("/tmp");
  await ui.page.keyboard.press("Enter");
  await nothingLeft(cluster, pod);

  await stall("tar");
  await ui.button("Download").click();
  await stalled();
  await ui.button("Cancel").click();
  await nothingLeft(cluster, pod);
});

test("single files need neither tar nor a checksum tool", async ({ ui, cluster, user }) => {
  const pod = await dashPod(cluster);
  await cluster.exec("rm -f /bin/tar /bin/cksum /bin/crc32", pod);
  await open(ui, user, pod, "/tmp");
  await upload(ui, { f: "data" });
  await expect(transfers(ui)).toContainText("Checked: SHA-256 3a6eb079");
  await cluster.exec("rm /bin/sha256sum /bin/stat", pod);
  await upload(ui, { g: "more" });
  await expect(transfers(ui).last()).toContainText("no checksum");
  expect(await cluster.exec("cat /tmp/g", pod)).toBe("more");
  expect(fs.readFileSync(await (await download(ui, "Download f")).path(), "utf8")).toBe("data");
  await expect(transfers(ui).last()).toContainText(/\/tmp\/f.*no checksum/);
  await ui.button("Download").click();
  await expect(transfers(ui).last()).toContainText("has no tar");
});

test("a read-only filesystem, a missing shell and missing rights are named", async ({ ui, cluster, user }) => {
  const securityContext = { readOnlyRootFilesystem: true };
  const containers = [{ name: "app", image: "localhost/busybox:1", command: ["sleep", "86400"], securityContext }];
  await open(ui, user, await cluster.pod([], {}, { containers }), "/etc");
  await upload(ui, { passwd: "x" });
  await ui.button("Replace it").click();
  await expect(transfers(ui)).toContainText("Cannot write in /etc/: Read-only file system");
  await ui.page.goto(ui.url + toolLink(ui, "files", "no-shell-pod"));
  await expect(ui.diagnosis).toHaveAttribute("data-code", "no-shell");
  await ui.signOut();
  await ui.signIn((await cluster.userWith("logs")).token, toolLink(ui, "files", "test-pod"));
  await expect(ui.diagnosis).toContainText("pods/exec");
});

test("a held-up download is whole; a cancelled one is aborted", async ({ ui, cluster, gateway, user, pod, defer }) => {
  const wire = await Wire.to(gateway.port, defer);
  const sum = await cluster.exec("head -c 60000000 /dev/urandom >/tmp/big; md5sum </tmp/big", pod);
  await open(ui.at(wire.url), user, pod, "/tmp");
  wire.hold();
  const slow = await download(ui, "Download big");
  await cluster.exec("echo it grows >>/tmp/big", pod);
  wire.release();
  expect(await md5(await slow.path())).toBe(sum.slice(0, 32));
  await expect(transfers(ui)).toContainText("60 MB. Checked");

  wire.hold();
  const cancelled = await download(ui, "Download big");
  await ui.button("Cancel").click();
  await nothingLeft(cluster, pod);
  wire.release();
  expect(await cancelled.failure()).not.toBeNull();
});

test("a node lost midway fails the download @sandbox", async ({ ui, cluster, gateway, user, pod, defer }) => {
  const wire = await Wire.to(gateway.port, defer);
  await cluster.exec("truncate -s 500M /tmp/big", pod);
  await open(ui.at(wire.url), user, pod, "/tmp");
  wire.hold();
  const broken = await download(ui, "Download big");
  await cluster.fault("drop");
  wire.release();
  expect(await broken.failure()).not.toBeNull();
  await expect(transfers(ui)).toContainText("Not transferred");
  await expect(ui.diagnosis).toContainText("the stream ended before the command did");
});

test("a drop asks when another terminal's directory cannot be read", async ({ ui, cluster, user }) => {
  await ui.shell(user, await dashPod(cluster));
  await ui.choose("Split down");
  await expect(ui.page.locator(".pane")).toHaveCount(2);
  await ui.prompt();
  // The pipeline's leader exits, and takes its directory with it.
  await ui.page.keyboard.type("true | { cat; echo $((6 * 7))-piped; sleep 600; }\n");
  await expect(ui.pane).toContainText("42-piped");
  await drop(ui, "one.txt");
  await expect(ui.page.getByRole("dialog")).toContainText("Upload to which folder?");
});

test("a file dropped on a terminal lands in its directory, or where the user says", async ({ ui, cluster, user }) => {
  const pod = await dashPod(cluster);
  await ui.shell(user, pod);
  await ui.run("mkdir '/tmp/my work'; cd '/tmp/my work'");
  await drop(ui, "one.txt");
  await expect(transfers(ui)).toContainText(/\/tmp\/my work\/one.txt.*Checked/);
  expect(await cluster.exec("cat '/tmp/my work/one.txt'", pod)).toBe("dropped");

  await ui.choose("Split down");
  await expect(ui.page.locator(".pane")).toHaveCount(2);
  await ui.prompt();
  await drop(ui, "two.txt");
  await expect(ui.button("/tmp/my work")).toBeVisible();
  await ui.page.getByLabel("Folder", { exact: true }).fill("/root");
  await ui.page.keyboard.press("Enter");
  await expect(transfers(ui).last()).toContainText(/\/root\/two.txt.*Checked/);
});

test("a folder arrives without what may not be read, which is named", async ({ ui, cluster, user }) => {
  const containers = [{ name: "app", image: BUSYBOX, command: ["sleep", "86400"] }];
  const pod = await cluster.pod([], {}, { containers, securityContext: { runAsUser: 1000 } });
  await cluster.exec("mkdir -p /tmp/data/lost+found; echo kept >/tmp/data/z; chmod 0 /tmp/data/lost+found", pod);
  await open(ui, user, pod, "/tmp");
  expect(await unpacked(await download(ui, "Download data"), "data/z")).toBe("kept\n");
  await expect(transfers(ui)).toContainText("Left out, as unreadable: data/lost+found.");
});

test("replacing a hard link or a dangling link says so first", async ({ ui, cluster, user, pod }) => {
  await cluster.exec("cd /tmp; echo old >hard; ln hard other; ln -s /tmp/missing dangling", pod);
  await open(ui, user, pod, "/proc/1/root/tmp");
  await upload(ui, { hard: "new", dangling: "new" });
  await expect(transfers(ui)).toContainText(["It has other names", "It is a link to a missing file"]);
  expect(await cluster.exec("cat /tmp/hard; ls /tmp/missing 2>/dev/null; true", pod)).toBe("old\n");
});

test("the end of a finished download can be had again, but only by its own browser", async ({
  ui,
  cluster,
  user,
  pod,
}) => {
  await cluster.exec("printf 0123456789 >/tmp/f", pod);
  await open(ui, user, pod, "/tmp");
  // The test takes the browser's place.
  await ui.page.evaluate(() => {
    HTMLAnchorElement.prototype.click = function () {
      Reflect.set(window, "address", this.href);
    };
  });
  await ui.button("Download f").click();
  const address = String(await (await ui.page.waitForFunction(() => Reflect.get(window, "address"))).jsonValue());
  const first = await fetch(address);
  expect(await first.text()).toBe("0123456789");
  await expect(transfers(ui)).toContainText("Checked");
  const rest = (tag: string): Promise<Response> => fetch(address, { headers: { range: "bytes=6-", "if-range": tag } });
  expect((await rest('"other"')).status).toBe(410);
  const resumed = await rest(first.headers.get("etag") ?? "");
  expect([resumed.status, resumed.headers.get("content-range"), await resumed.text()]).toEqual([
    206,
    "bytes 6-9/10",
    "6789",
  ]);
});
