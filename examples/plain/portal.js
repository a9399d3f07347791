let token = "";

/**
 * A portal asks its own sign-in here. This page asks you, and keeps the answer in memory.
 * @type {import("porthole-elements").TokenProvider}
 */
function tokenProvider(cluster, { reason }) {
  if (!token || reason !== "start") token = prompt(`A token for ${cluster}`) ?? "";
  return token;
}

const terminal = document.querySelector("porthole-terminal");
const logs = document.querySelector("porthole-logs");
if (terminal && logs) terminal.tokenProvider = logs.tokenProvider = tokenProvider;

terminal?.addEventListener("state", ({ detail }) => document.querySelector("output")?.replaceChildren(detail.state));
document.querySelector("button")?.addEventListener("click", () => {
  terminal?.send("hostname\r");
  terminal?.focus();
});
