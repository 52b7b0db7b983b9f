// The annotations by which a Fleet asks for a canary, or pauses its rollout.
import { quote } from "../support/quote.ts";
import { getOwn } from "../support/records.ts";
import { type Cause, invalid, percentIn } from "./metadata.ts";
import { CANARY_ANNOTATION, PAUSED_ANNOTATION } from "./names.ts";
import type { StringMap } from "./specs.ts";
import { formatPath } from "./structure.ts";

/** The share of new matches for a new template. It is undefined if the annotation is absent or invalid. */
export function canaryPercentIn(annotations: StringMap): number | undefined {
  const percent = percentIn(annotations, CANARY_ANNOTATION);
  return percent <= 100 ? percent : undefined;
}

export const isPausedIn = (annotations: StringMap): boolean =>
  getOwn(annotations, PAUSED_ANNOTATION)?.toLowerCase() === "true";

export function* checkRolloutAnnotations(annotations: StringMap): Generator<Cause> {
  const pathOf = (key: string) => formatPath(["metadata", "annotations", key]);
  const share = getOwn(annotations, CANARY_ANNOTATION);
  if (share !== undefined && canaryPercentIn(annotations) === undefined) {
    yield invalid(
      pathOf(CANARY_ANNOTATION),
      `must be a percentage from 0% to 100%, such as "25%", not ${quote(share)}`,
    );
  }
  const paused = getOwn(annotations, PAUSED_ANNOTATION);
  if (paused !== undefined && !/^(true|false)$/i.test(paused)) {
    yield invalid(pathOf(PAUSED_ANNOTATION), `must be "true" or "false", not ${quote(paused)}`);
  }
}
