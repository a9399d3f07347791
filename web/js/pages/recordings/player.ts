// asciinema's player, in a shadow root. It is fetched for the first replay.

import { create } from "asciinema-player";
import styles from "asciinema-player/dist/bundle/asciinema-player.css";
import { adopt } from "../adopt.ts";
import { LONGEST_PAUSE } from "./transcript.ts";

/** Plays an asciicast in `stage`, until `stop`. The result shows a moment on the player's clock, and stays there. */
export function play(cast: string, stage: HTMLElement, stop: AbortSignal): (seconds: number) => Promise<void> {
  stage.replaceChildren();
  adopt(stage, styles, stop);
  // The player measures its font in the document's body, as it is made.
  const measuring = new AbortController();
  adopt(document, styles, measuring.signal);
  const options = { autoPlay: true, controls: true, idleTimeLimit: LONGEST_PAUSE, fit: "both" } as const;
  const player = create({ data: cast }, stage, options);
  measuring.abort();
  stop.addEventListener("abort", () => player.dispose());
  // Its keys work once it has the keyboard.
  player.el.focus({ preventScroll: true });
  return async (seconds) => {
    await player.pause();
    // A little later, so that rounding cannot leave that very event out.
    await player.seek(seconds + 0.0005);
  };
}
