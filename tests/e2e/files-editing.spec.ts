// Reading, editing and changing files in the Files tool.

import fs from "node:fs";
import { BUSYBOX } from "../support/cluster.ts";
import { expect, test } from "../support/fixtures.ts";
import { inspect } from "../support/look.ts";
import { browse, toolLink, transfers } from "../support/operations.ts";
import { requireConfinement } from "../support/pods.ts";

test.beforeEach(({ cluster }) => requireConfinement(cluster));

test("a save shows the difference, keeps line ends and mode, and notices another's", async ({ ui, page, cluster }) => {
  const [pod, { token }] = await Promise.all([cluster.pod(), cluster.userWith("files")]);
  await cluster.exec("printf '# é\\r\\nport: 80\\r\\n' >/tmp/app.yaml; chmod 640 /tmp/app.yaml", pod);
  const file = (): Promise<string> => cluster.exec("stat -c %a /tmp/app.yaml; cat /tmp/app.yaml", pod);
  const [editor, status] = [page.getByLabel("The file’s text"), page.locator(".document [role=status]")];
  await ui.signIn(token, toolLink(ui, "files", pod) + "?path=/tmp");
  await ui.button("app.yaml").waitFor();
  await expect(page.locator(".files .contents")).toBeFocused();
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  await expect(editor).toBeFocused();
  await page.keyboard.press("Control+End");
  await page.keyboard.type("debug: true\n");
  await page.keyboard.press("ArrowUp");
  await page.keyboard.press("Control+Shift+K");
  await expect(page.getByRole("dialog").getByRole("combobox")).toBeFocused();
  await page.keyboard.press("Escape");
  await ui.button("Discard edits").click();
  await expect(editor).not.toContainText("debug");
  await ui.button("Bring them back").click();
  await inspect(page, "a file being edited");

  await page.goBack();
  await expect(page.locator(".entries")).toHaveAttribute("aria-busy", "false");
  await ui.button(`Close Files ${pod}`).click();
  await expect(page.getByRole("dialog")).toContainText("Your edits to /tmp/app.yaml");
  await inspect(page, "a question before edits are lost");
  await ui.button("Cancel").click();
  await ui.button("Open it").click();
  await expect(editor).toBeFocused();
  await page.keyboard.press("Control+s");
  await expect(page.locator(".cm-changedLine").first()).toHaveText("debug: true");
  expect(await file()).toBe("640\n# é\r\nport: 80\r\n");
  await page.keyboard.press("Control+s");
  await expect(status).toHaveText("Saved");
  expect(await file()).toBe("640\n# é\r\nport: 80\r\ndebug: true\r\n");

  await editor.pressSequentially("mine");
  await ui.button("Review and save…").click();
  await cluster.exec("printf 'theirs\\r\\n' >>/tmp/app.yaml", pod);
  await ui.button("Save").click();
  await expect(page.getByText("This file has changed in the container")).toBeVisible();
  await expect(page.locator(".cm-deletedChunk").last()).toContainText("theirs");
  expect(await file()).not.toContain("mine");
  await inspect(page, "a file that changed meanwhile");
  await ui.button("Overwrite it").click();
  await expect(status).toHaveText("Saved");
  expect(await file()).toMatch(/^(?![^]*theirs)[^]*mine/);
  await editor.pressSequentially("again");
  await ui.button("Review and save…").click();
  await cluster.exec("rm /tmp/app.yaml", pod);
  await ui.button("Save").click();
  await ui.button("Make it again").click();
  await expect(status).toHaveText("Saved");
  expect(await file()).toMatch(/again[^]*\r\n/);

  await cluster.exec("printf '\\377' >/tmp/binary; head -c 1048577 /dev/zero | tr '\\0' a >/tmp/big", pod);
  for (const [name, words] of Object.entries({ binary: "is not text in UTF-8", big: "is over 1 MiB" })) {
    await page.getByLabel("Path").fill(`/tmp/${name}`);
    await page.keyboard.press("Enter");
    await expect(page.getByText(`/tmp/${name} ${words}`)).toBeVisible();
  }
});

test("folders are made, uploaded, renamed and deleted, by keyboard too", async ({ ui, page, cluster }) => {
  const [pod, { token }] = await Promise.all([cluster.pod(), cluster.userWith("files")]);
  const tree = (): Promise<string> => cluster.exec("cd /tmp; find . | sort | tr '\\n' ' '", pod);
  const local = test.info().outputPath("site");
  fs.mkdirSync(`${local}/a b`, { recursive: true });
  fs.writeFileSync(`${local}/a b/f`, "deep");
  await cluster.exec("ln -s site /tmp/link", pod);
  await ui.signIn(token, toolLink(ui, "files", pod));
  await browse(ui, "/tmp");
  await ui.button("link").waitFor();
  await page.locator("input[webkitdirectory]").setInputFiles(local);
  await expect(transfers(ui)).toContainText(/\/tmp\/site\/a b\/f.*Checked/);
  await ui.button("site").waitFor();
  await ui.goTo("new fol", "New folder…");
  await expect(page.getByLabel("Name", { exact: true })).toBeFocused();
  await ui.enter("-new");
  await ui.button("-new").waitFor();
  await inspect(page, "a folder");

  await page.getByLabel("Path").press("ArrowDown");
  await page.keyboard.press("F2");
  await expect(page.getByLabel("Name", { exact: true })).toBeFocused();
  await page.keyboard.press("Enter");
  await expect(page.getByRole("dialog")).toBeHidden();
  await ui.button("-new").press("F2");
  await expect(page.getByLabel("Name", { exact: true })).toHaveValue("-new");
  await ui.enter("site");
  await expect(page.getByRole("dialog")).toContainText("site exists already.");
  await page.getByLabel("Name", { exact: true }).fill("z");
  await page.keyboard.press("Enter");
  await ui.button("z").waitFor();
  await ui.goTo("delete li", "Delete link");
  await ui.button("Delete").click();
  await expect.poll(tree).toBe(". ./site ./site/a b ./site/a b/f ./z ");
  await expect(ui.button("link")).toBeHidden();
  await ui.button("site").press("Delete");
  await expect(page.getByRole("dialog")).toContainText("with all that is in it");
  await inspect(page, "a question before deleting");
  await ui.button("Delete").click();
  await expect.poll(tree).toBe(". ./z ");

  await ui.button("z").click();
  await page.reload();
  await expect(page.getByText("This folder is empty.")).toBeVisible();
  await expect(page.getByLabel("Path")).toHaveValue("/tmp/z");
  const devtools = await page.context().newCDPSession(page);
  for (const type of ["dragEnter", "dragOver", "drop"] as const) {
    const data = { items: [], files: [local], dragOperationsMask: 1 };
    await devtools.send("Input.dispatchDragEvent", { type, x: 300, y: 400, data });
  }
  await expect.poll(tree).toBe(". ./z ./z/site ./z/site/a b ./z/site/a b/f ");
  await page.goBack();
  await expect(ui.button("z")).toBeVisible();
});

test("a container with no shell is reached through a debug container", async ({ ui, page, cluster, serve }) => {
  const containers = [{ name: "app", image: "localhost/no-shell:1", command: ["/sleep", "86400"] }];
  const pod = await cluster.pod([], {}, { containers });
  ui = ui.at((await serve([`--debug-image=${BUSYBOX}`])).url);
  await ui.signIn((await cluster.userWith("files", "debug-containers")).token, toolLink(ui, "files", pod));
  await expect(page.getByText("It cannot be removed")).toBeVisible();
  await inspect(page, "the offer of a debug container");
  await ui.button("Add a debug container").click();
  await expect(ui.button("sleep")).toBeVisible();
  await expect(page.getByLabel("Path")).toHaveValue("/");
  await page.reload();
  await expect(ui.button("sleep")).toBeVisible();
  await expect(page.getByText("through the debug container porthole-debug-1")).toBeVisible();
});
