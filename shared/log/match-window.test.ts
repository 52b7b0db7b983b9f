import { expect, test } from "vitest";
import { MatchWindow, newestFirst, recordMatches } from "./match-window.ts";

const ended = (position, labelBytes) => recordMatches(position, [{ position, labels: { a: "x".repeat(labelBytes) } }]);
const contentOf = (window) => [window.after, newestFirst(window.records).map(({ position }) => position)];

test("a window drops its oldest records by their size, and says from where it is complete", () => {
  const window = new MatchWindow(4, 4_200);
  for (const position of [5, 7, 9, 11]) window.add(ended(position, 750));
  expect(contentOf(window)).toEqual([4, [11, 9, 7, 5]]);
  window.add(ended(13, 750));
  expect(contentOf(window)).toEqual([7, [13, 11, 9]]);
  window.add(ended(15, 9_000));
  expect(contentOf(window)).toEqual([13, [15]]);
});
