// The examples, as they are but for the gateway's port.

import fs from "node:fs";
import path from "node:path";
import { expect } from "../support/fixtures.ts";
import type { Gateway } from "../support/gateway.ts";
import { inspectPlain } from "../support/look.ts";
import { scratch } from "../support/network.ts";
import { Embedded, type Site, test } from "../support/portal.ts";
import { ROOT, VERSION, run } from "../support/programs.ts";

function publish(folder: string, site: Site, gateway: Gateway): void {
  for (const name of fs.readdirSync(folder, { recursive: true, encoding: "utf8" })) {
    const file = path.join(folder, name);
    if (!fs.statSync(file).isFile()) continue;
    site.files.set(`/${name}`, fs.readFileSync(file, "utf8").replaceAll("127.0.0.1:8080", `127.0.0.1:${gateway.port}`));
  }
}

async function succeed(cwd: string, program: string, ...args: string[]): Promise<string> {
  const { code, stdout, stderr } = await run(program, args, { cwd });
  expect(code, stdout + stderr).toBe(0);
  return stdout.trim();
}

test("the plain page shows a shell and a log", async ({ ui, page, site, allowing, cluster }) => {
  const { token } = await cluster.userWith("shell", "logs");
  publish(path.join(ROOT, "examples/plain"), site, allowing);
  page.on("dialog", (dialog) => dialog.accept(token));
  await page.goto(site.origin);
  const shell = new Embedded(ui, page.locator("porthole-terminal"));
  await shell.prompt();
  await page.getByRole("button", { name: "Ask for the host name" }).click();
  await shell.shows(/hostname\n.+\n.*[#$]$/);
  expect(await shell.run("echo typed")).toBe("typed");
  await expect(page.locator("output")).toHaveText("connected");
  await expect(page.locator("porthole-logs")).toHaveJSProperty("state", "connected");
  await inspectPlain(page, "the plain example");
});

test("the iframe page shows a shell", async ({ ui, page, site, allowing, token }) => {
  publish(path.join(ROOT, "examples/iframe"), site, allowing);
  page.on("dialog", (dialog) => dialog.accept(token));
  await page.goto(site.origin);
  const shell = new Embedded(ui, page.frameLocator("iframe").locator("porthole-terminal"));
  await shell.enterShell();
  await shell.run("kept=yes");
  await page.reload();
  await shell.enterShell();
  expect(await shell.run("echo $kept")).toBe("yes");
  await expect(page.locator("output")).toHaveText("connected");
  await inspectPlain(page, "the iframe example", true);
});

test("the React app builds on the packed package, and shows a shell", async ({ ui, page, site, allowing, token }) => {
  // The app's other packages are the repository's own, of the same versions, one folder up.
  const folder = scratch();
  const [app, manifest] = [
    path.join(folder, "app"),
    (at: string) => JSON.parse(fs.readFileSync(`${at}/package.json`, "utf8")),
  ];
  fs.cpSync(path.join(ROOT, "examples/react"), app, {
    recursive: true,
    filter: (file) => !file.endsWith("node_modules"),
  });
  const { dependencies, devDependencies, ...rest } = manifest(app);
  expect(manifest(ROOT).devDependencies).toMatchObject({ ...dependencies, ...devDependencies });
  fs.writeFileSync(path.join(app, "package.json"), JSON.stringify(rest));
  fs.symlinkSync(path.join(ROOT, "node_modules"), path.join(folder, "node_modules"));

  const tarball = await succeed(folder, "npm", "pack", "--loglevel=error", path.join(ROOT, "web/package"));
  expect(tarball).toBe(`porthole-elements-${VERSION}.tgz`);
  await succeed(app, "npm", "install", "--offline", "--no-audit", path.join(folder, tarball));
  await succeed(app, "npm", "run", "build");

  publish(path.join(app, "dist"), site, allowing);
  page.on("dialog", (dialog) => dialog.accept(token));
  await page.goto(site.origin);
  const shell = new Embedded(ui, page.locator("porthole-terminal"));
  await shell.prompt();
  await expect(page.locator("output")).toHaveText("connected");
  await page.getByRole("button", { name: "Ask for the host name" }).click();
  await shell.shows(/hostname\n.+\n.*[#$]$/);
  await page.getByRole("button", { name: "Hide the shell" }).click();
  await page.getByRole("button", { name: "Show the shell" }).click();
  await shell.shows(/hostname\n.+\n.*[#$]$/);
  await page.getByRole("button", { name: "Hang up" }).click();
  await expect(page.locator("output")).toHaveText("closed");
  await inspectPlain(page, "the React example");
});
