/** Edits that turn one word into the other, with a swap of neighbours as one edit. */
function distance(a: string, b: string): number {
  let older = [] as number[];
  let previous = Array.from({ length: b.length + 1 }, (_, index) => index);
  for (let i = 1; i <= a.length; i++) {
    const row = [i];
    for (let j = 1; j <= b.length; j++) {
      const swapped = i > 1 && j > 1 && a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1];
      const replace = (previous[j - 1] ?? 0) + Number(a[i - 1] !== b[j - 1]);
      const swap = swapped ? (older[j - 2] ?? 0) + 1 : replace;
      row.push(Math.min(replace, swap, (previous[j] ?? 0) + 1, (row[j - 1] ?? 0) + 1));
    }
    [older, previous] = [previous, row];
  }
  return previous[b.length] ?? 0;
}

/** The known word that was most likely meant, if any is close. */
export function closest(word: string, known: readonly string[]): string | undefined {
  let best: string | undefined;
  let limit = word.length < 5 ? 1 : Math.min(3, Math.ceil(word.length / 4));
  for (const candidate of known) {
    if (Math.abs(candidate.length - word.length) > limit) continue;
    const edits = distance(word.toLowerCase(), candidate.toLowerCase());
    if (edits <= limit) [best, limit] = [candidate, edits - 1];
  }
  return best;
}
