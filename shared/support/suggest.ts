// Finds the word for a "did you mean" hint.

/** The edits that turn one word into the other, where swapping two neighbours is one edit. */
function editDistance(a: string, b: string): number {
  let twoRowsUp: number[] = [];
  let rowAbove = Array.from({ length: b.length + 1 }, (_, index) => index);
  for (let i = 1; i <= a.length; i++) {
    const row = [i];
    for (let j = 1; j <= b.length; j++) {
      const byDeleting = (rowAbove[j] ?? 0) + 1;
      const byInserting = (row[j - 1] ?? 0) + 1;
      const byReplacing = (rowAbove[j - 1] ?? 0) + (a[i - 1] === b[j - 1] ? 0 : 1);
      const isSwap = i > 1 && j > 1 && a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1];
      const bySwapping = isSwap ? (twoRowsUp[j - 2] ?? 0) + 1 : byReplacing;
      row.push(Math.min(byDeleting, byInserting, byReplacing, bySwapping));
    }
    twoRowsUp = rowAbove;
    rowAbove = row;
  }
  return rowAbove[b.length] ?? 0;
}

/** The known word that was most likely meant, if any is close. Of several that are equally close, the first wins. */
export function closestMatch(word: string, known: readonly string[]): string | undefined {
  let best: string | undefined;
  let maxEdits = word.length < 5 ? 1 : Math.min(3, Math.ceil(word.length / 4));
  for (const candidate of known) {
    if (Math.abs(candidate.length - word.length) > maxEdits) continue;
    const edits = editDistance(word.toLowerCase(), candidate.toLowerCase());
    if (edits > maxEdits) continue;
    best = candidate;
    maxEdits = edits - 1;
  }
  return best;
}
