// The messages, with no library. The npm package's PortholeFrame does the same.

const GATEWAY = "http://127.0.0.1:8080/";
const gatewayOrigin = new URL(GATEWAY).origin;
const iframe = document.querySelector("iframe");

/** @param {import("porthole-elements").ToFrame} message */
function post(message) {
  // Never "*": the frame may have been led elsewhere, and one of these holds a token.
  iframe?.contentWindow?.postMessage({ porthole: 1, ...message }, gatewayOrigin);
}

addEventListener("message", ({ source, origin, data }) => {
  if (source !== iframe?.contentWindow || origin !== gatewayOrigin || data?.porthole !== 1) return;
  if (data.type === "hello") {
    const memory = sessionStorage.getItem("shell") ?? "";
    post({ type: "open", element: "terminal", attributes: { namespace: "test-ns", pod: "test-pod" }, memory });
  } else if (data.type === "memory") {
    // With this, the shell is resumed after a reload, or when the frame is put back. It holds no token.
    sessionStorage.setItem("shell", data.memory);
  } else if (data.type === "token-request") {
    // A portal asks its own sign-in here.
    post({ type: "token", id: data.id, token: prompt(`A token for ${data.cluster}`) ?? "" });
  } else if (data.type === "state") {
    document.querySelector("output")?.replaceChildren(data.detail.state);
  }
});

// Only now, or its hello could be missed.
iframe?.setAttribute("src", `${GATEWAY}frame.html`);
