// Which segments of the commit index to rewrite as one. A look-up asks every segment, so there must be few.

/** A merge is done in memory. */
export const MAX_MERGED_BYTES = 8 * 1024 * 1024;

interface Sized {
  after: number;
  through: number;
  bytes: number;
}

/**
 * The next segments to rewrite, oldest first, or none. A segment is merged with its neighbour once that has half its
 * size, so their number grows with the logarithm of the rows, and so does the number of times that a row is rewritten.
 * One that begins before `historyStart` is rewritten alone, to free the space of the rows that were trimmed.
 */
export function nextMerge<Segment extends Sized>(segments: Segment[], historyStart: number): Segment[] {
  const sorted = segments
    .filter(({ through }) => through > historyStart)
    .sort((a, b) => a.after - b.after || b.through - a.through);
  for (const [index, older] of sorted.entries()) {
    if (older.after < historyStart) return [older];
    const newer = sorted[index + 1];
    if (!newer || newer.after > older.through) continue;
    // Two archivists may each have stored the range.
    const isRepeated = newer.through <= older.through;
    if (isRepeated || (older.bytes <= 2 * newer.bytes && older.bytes + newer.bytes <= MAX_MERGED_BYTES)) {
      return [older, newer];
    }
  }
  return [];
}
