import { type PortholeElement, type State, type TokenProvider, loadPorthole } from "porthole-elements";
import type {} from "porthole-elements/react";
import { StrictMode, useRef, useState } from "react";
import { createRoot } from "react-dom/client";

/** A portal asks its own sign-in here. */
const tokenProvider: TokenProvider = (cluster) => prompt(`A token for ${cluster}`) ?? "";

function Portal() {
  const terminal = useRef<PortholeElement>(null);
  const [shown, setShown] = useState(true);
  const [state, setState] = useState<State>("connecting");
  return (
    <main>
      <h1>test-pod</h1>
      <p>
        <button onClick={() => setShown(!shown)}>{shown ? "Hide" : "Show"} the shell</button>{" "}
        <button onClick={() => terminal.current?.send("hostname\r")}>Ask for the host name</button>{" "}
        <button onClick={() => void terminal.current?.close()}>Hang up</button> The shell is{" "}
        <output>{shown ? state : "detached"}</output>.
      </p>
      {/* Hidden, the shell runs on, and the next element resumes it. */}
      {shown && (
        <porthole-terminal
          ref={terminal}
          namespace="test-ns"
          pod="test-pod"
          tokenProvider={tokenProvider}
          onstate={({ detail }) => setState(detail.state)}
        />
      )}
    </main>
  );
}

// React passes `tokenProvider` only to an element that is already defined.
void loadPorthole("http://127.0.0.1:8080/").then(() => {
  createRoot(document.getElementById("root")!).render(
    <StrictMode>
      <Portal />
    </StrictMode>,
  );
});
