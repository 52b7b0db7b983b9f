import { expect, test } from "vitest";
import { MAX_MERGED_BYTES, nextMerge } from "./merging.ts";

const segment = (after, through, bytes) => ({ after, through, bytes });

test("a week of small segments is never more than a dozen", () => {
  let segments = [];
  for (let position = 0; position < 1_008; position++) {
    segments.push(segment(position, position + 1, 1_000));
    for (let pair = nextMerge(segments, 0); pair.length > 0; pair = nextMerge(segments, 0)) {
      const [older, newer] = pair;
      segments = segments.filter((other) => !pair.includes(other));
      segments.push(segment(older.after, newer.through, older.bytes + newer.bytes));
    }
    expect(segments.length).toBeLessThanOrEqual(12);
  }
});

test("nothing is merged across a gap, or beyond the limit", () => {
  expect(nextMerge([segment(0, 5, 16), segment(6, 9, 16)], 0)).toEqual([]);
  expect(nextMerge([segment(0, 5, 16), segment(5, 9, MAX_MERGED_BYTES)], 0)).toEqual([]);
});

test("a repeated range is merged whatever its size, and a partly trimmed segment is rewritten alone", () => {
  const pair = [segment(0, 9, MAX_MERGED_BYTES), segment(2, 9, 16)];
  expect(nextMerge(pair, 0)).toEqual(pair);
  expect(nextMerge([segment(0, 3, 16), segment(3, 9, 16)], 4)).toEqual([segment(3, 9, 16)]);
});
