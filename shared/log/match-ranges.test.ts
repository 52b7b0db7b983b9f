import fc from "fast-check";
import { expect, test } from "vitest";
import { partsOf } from "./match-ranges.ts";

const range = fc.tuple(fc.nat(30), fc.nat(12)).map(([after, length]) => ({ after, through: after + length + 1 }));
const positionsOf = ({ after, through }) => Array.from({ length: through - after }, (_, index) => through - index);
const holds = ({ after, through }, position) => position > after && position <= through;

test("however segments overlap, each position is in one part, and in a gap only if no segment holds it", () => {
  fc.assert(
    fc.property(range, fc.array(range), (wanted, segments) => {
      const parts = partsOf(wanted, segments);
      expect(parts.flatMap(positionsOf)).toEqual(positionsOf(wanted));
      for (const part of parts) {
        for (const position of positionsOf(part)) {
          if (part.segment) expect(holds(part.segment, position)).toBe(true);
          else expect(segments.filter((segment) => holds(segment, position))).toEqual([]);
        }
      }
    }),
  );
});
