/** So many of the newest pods without a match are kept all the same: they show why a build does not start. */
const KEPT_WITHOUT_MATCH = 5;

/** Which deleted pod's output goes when too many are kept. They are given oldest first. */
export function nextToForget(pods: readonly { hadMatch: boolean }[]): number {
  const idle = pods.flatMap(({ hadMatch }, index) => (hadMatch ? [] : [index]));
  const spared = Math.min(KEPT_WITHOUT_MATCH, Math.floor((pods.length - 1) / 2));
  return idle.length > spared ? (idle[0] ?? 0) : pods.findIndex(({ hadMatch }) => hadMatch);
}
