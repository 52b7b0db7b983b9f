// Works out which parts of the log the match index covers.
import type { Head } from "./log.ts";

/** The records after one position, up to and including another. */
export interface Range {
  after: number;
  through: number;
}

/** A range, with the segment that holds its matches. Without one it is a gap. */
export interface Part<Segment> extends Range {
  segment?: Segment;
}

/** History begins after this position. A trimmed log's first record only proves that its snapshot belongs to it. */
export const historyStart = ({ first }: Head): number => (first > 1 ? first : 0);

/** Cuts a range into parts that do not overlap, newest first. Segments may overlap, as those of two archivists do. */
export function partsOf<Segment extends Range>(range: Range, segments: Segment[]): Part<Segment>[] {
  const parts: Part<Segment>[] = [];
  let { through } = range;
  for (const segment of segments.toSorted((a, b) => b.through - a.through || a.after - b.after)) {
    if (through <= range.after || segment.through <= range.after) break;
    if (segment.after >= through) continue;
    if (segment.through < through) parts.push({ after: segment.through, through });
    const after = Math.max(segment.after, range.after);
    parts.push({ after, through: Math.min(through, segment.through), segment });
    through = after;
  }
  if (through > range.after) parts.push({ after: range.after, through });
  return parts;
}

export const gapsOf = (range: Range, segments: Range[]): Range[] =>
  partsOf(range, segments).filter(({ segment }) => !segment);
