// Getting to a container, with many rights or few.

import { NAMESPACE, unique } from "../support/cluster.ts";
import { expect, test } from "../support/fixtures.ts";

test("the keyboard alone leads from the token to a shell, and back @main", async ({ ui, page, cluster }) => {
  const { token } = await cluster.userWith("shell");
  await page.goto(ui.url);
  await expect(page.getByLabel("Token", { exact: true })).toBeFocused();
  await ui.enter(token);
  await expect(page.getByLabel("Pod", { exact: true })).toBeFocused();
  await expect(page.getByRole("link", { name: "test-pod", exact: true })).toBeVisible();
  await page.keyboard.type("bash-p");
  await expect(page.getByRole("link", { name: "test-pod", exact: true })).toBeHidden();
  await page.keyboard.press("Enter");
  await ui.prompt();
  expect(await ui.run("hostname")).toBe("bash-pod");
  expect(page.url()).toBe(`${ui.url}${ui.link("bash-pod")}/test-container`);
  await page.keyboard.press("Control+Shift+L");
  await expect(page.getByLabel("Pod", { exact: true })).toBeFocused();
});

test("a link opens the annotated container, else the first, or the one it names", async ({
  ui,
  page,
  cluster,
  token,
}) => {
  const annotations = { "kubectl.kubernetes.io/default-container": "second" };
  const [marked, plain] = await Promise.all([
    cluster.pod(["first", "second"], { annotations }),
    cluster.pod(["first", "second"]),
  ]);
  await ui.shell(token, marked);
  await expect(ui.pane).toContainText(`${marked} / second`);
  await ui.run("touch /tmp/here");
  await cluster.kubectl(["exec", marked, "-c", "second", "--", "ls", "/tmp/here"]);
  for (const [link, place] of [
    [plain, `${plain} / first`],
    [`${marked}/first`, `${marked} / first`],
  ] as const) {
    await page.goto(ui.url + ui.link(link));
    await expect(ui.pane).toContainText(place);
    await ui.prompt();
  }
});

test("with exec on one named pod and no list, a typed name opens the shell", async ({ ui, page, cluster }) => {
  const { token } = await cluster.user([
    { resources: ["pods/exec"], verbs: ["get", "create"], resourceNames: ["test-pod"] },
  ]);
  await ui.signIn(token);
  await expect(page.getByText("You may not list pods here")).toBeVisible();
  await page.getByLabel("Pod", { exact: true }).fill("test-pod");
  await page.keyboard.press("Enter");
  await ui.prompt();
  expect(await ui.run("hostname")).toBe("test-pod");
});

test("a typed namespace is the one that the next visit starts in", async ({ ui, page, cluster }) => {
  const [admin, name] = [await cluster.kubectl(["config", "view", "--minify", "--raw"]), unique("empty")];
  await ui.signIn(admin, `#/${cluster.name}/${NAMESPACE}`);
  await page.getByLabel("Namespace").fill(name);
  await page.keyboard.press("Enter");
  await expect(page.getByText("No pods here")).toBeVisible();
  await ui.signOut();
  await ui.signIn(admin);
  await expect(page.getByLabel("Namespace")).toHaveValue(name);
});

test("a link's text stays text", async ({ ui, page, token }) => {
  const markup = encodeURIComponent("<img src=x onerror=alert(1)>");
  await ui.signIn(token, ui.link(markup));
  await expect(ui.diagnosis).toBeVisible();
  await page.goto(`${ui.url}#/${markup}`);
  await expect(page.getByText("no cluster named “<img src=x onerror=alert(1)>”")).toBeVisible();
  await expect(page.locator("img")).toHaveCount(0);
});
