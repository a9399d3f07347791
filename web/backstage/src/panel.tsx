// One shell or log: a Porthole element, and the button that closes it.

import { Box, Button, Dialog, DialogActions, DialogContent, Typography, useTheme } from "@material-ui/core";
import { useEffect, useRef, useState } from "react";
import type { PortholeElement } from "../../package/index.js";
import type { Gateway } from "./gateway.ts";
import type { View } from "./views.ts";

interface Props {
  gateway: Gateway;
  view: View;
  isShown: boolean;
  onClosed: () => void;
}

export function Panel({ gateway, view, isShown, onClosed }: Props) {
  const { id, kind, cluster, namespace, pod, container } = view;
  const box = useRef<HTMLDivElement>(null);
  const element = useRef<PortholeElement>();
  const [isAsking, setAsking] = useState(false);
  const [problem, setProblem] = useState<string>();

  // React 18 cannot give a custom element a function, so the element is made by hand.
  useEffect(() => {
    const made = document.createElement(`porthole-${kind}`);
    const tokenProvider = () => gateway.tokenFor(cluster);
    Object.assign(made, { id, cluster: gateway.nameOf(cluster), namespace, pod, container, tokenProvider });
    made.style.height = "max(24em, 55vh)";
    box.current?.append((element.current = made));
    // This only detaches a shell. The next element with this id resumes it.
    return () => made.remove();
  }, [gateway, id, kind, cluster, namespace, pod, container]);

  useEffect(() => {
    if (isShown) element.current?.focus();
  }, [isShown]);

  async function close(): Promise<void> {
    setAsking(false);
    let failure: string | undefined;
    element.current?.addEventListener("error", ({ detail: { diagnosis } }) => {
      if (diagnosis.code === "embed-close") failure = diagnosis.summary;
    });
    await element.current?.close();
    if (failure) setProblem(`${failure} Close it again when the gateway can be reached.`);
    else onClosed();
  }

  const mayRun = () => kind === "terminal" && element.current?.state !== "exited";
  return (
    <div role="tabpanel" aria-labelledby={`${id}-tab`} hidden={!isShown}>
      <Box display="flex" alignItems="center" justifyContent="space-between" paddingY={1}>
        <Typography variant="body2" color={problem ? "error" : "textSecondary"} role="status">
          {problem ?? [cluster, namespace, pod, container].join(" / ")}
        </Typography>
        <Button size="small" onClick={() => (mayRun() ? setAsking(true) : void close())}>
          Close
        </Button>
      </Box>
      <div ref={box} style={{ colorScheme: useTheme().palette.type }} />
      <Dialog open={isAsking} onClose={() => setAsking(false)} PaperProps={{ "aria-label": "End this shell?" }}>
        <DialogContent>
          <Typography>End this shell in {pod}, and whatever runs in it?</Typography>
        </DialogContent>
        <DialogActions>
          <Button onClick={() => setAsking(false)} autoFocus>
            Keep it
          </Button>
          <Button onClick={() => void close()} color="secondary">
            End it
          </Button>
        </DialogActions>
      </Dialog>
    </div>
  );
}
