// A recording's text, with no browser.

import { expect, test } from "@playwright/test";
import { type Line, search, transcribe } from "../../web/js/pages/recordings/transcript.ts";

/** Each of `events` is output or, in square brackets, a marker. */
function lines(...events: string[]): Line[] {
  const event = (data: string, time: number): unknown[] =>
    data.startsWith("[") ? [time, "m", data.slice(1, -1)] : [time, "o", data];
  return transcribe(events.map((data, time) => JSON.stringify(event(data, time))));
}

const texts = (found: Line[]): string[] => found.map(({ text }) => text);

test("what a guest typed stands in their turn, though the owner pressed Enter", () => {
  const all = lines("$ ", "[bob]", "rm x", "[ann]", "\r\x1b[K$ rm x", "\r\n", "\r\ngone\r\n");
  expect(texts(all)).toEqual(["$", "[bob]", "rm x", "[ann]", "", "gone"]);
  expect(search(all, /rm/)).toMatchObject([{ text: "rm x", time: 2 }]);
});

test("a line whose earlier piece is edited is given again", () => {
  const all = lines("$ rm a", "[bob]", "\b\x1b[Kb\r\n");
  expect(texts(all)).toEqual(["$ rm a", "[bob]", "$ rm b"]);
});

test("a command that two people typed is found whole, and once", () => {
  const all = lines("$ drop ta", "[bob]", "ble\r\n");
  expect(texts(all)).toEqual(["$ drop ta", "[bob]", "ble"]);
  expect(search(all, /drop table/)).toMatchObject([{ text: "$ drop table", time: 2 }]);
  expect(texts(search(all, /drop/))).toEqual(["$ drop ta"]);
});
