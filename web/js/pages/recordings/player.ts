// asciinema's player, in a shadow root. It is fetched for the first replay.

import { create } from "asciinema-player";
import styles from "asciinema-player/dist/bundle/asciinema-player.css";
import { adopt } from "../adopt.ts";

/** Plays an asciicast in `stage`, until `stop`. */
export function play(cast: string, stage: HTMLElement, stop: AbortSignal): void {
  stage.replaceChildren();
  adopt(stage, styles, stop);
  // The player measures its font in the document's body, as it is made.
  const measuring = new AbortController();
  adopt(document, styles, measuring.signal);
  const player = create({ data: cast }, stage, { autoPlay: true, controls: true, idleTimeLimit: 2, fit: "both" });
  measuring.abort();
  const fitting = new ResizeObserver(([box]) =>
    stage.style.setProperty("--player-height", `${box?.borderBoxSize[0]?.blockSize}px`),
  );
  for (const box of stage.querySelectorAll(".ap-player")) fitting.observe(box);
  stop.addEventListener("abort", () => {
    fitting.disconnect();
    player.dispose();
  });
  // Its keys work once it has the keyboard.
  player.el.focus({ preventScroll: true });
}
