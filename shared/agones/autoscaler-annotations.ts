// The annotations by which a FleetAutoscaler delays its scale-downs, or asks for an availability target.
import { getOwn } from "../support/records.ts";
import { percentIn } from "./metadata.ts";
import { AVAILABILITY_TARGET_ANNOTATION, SCALE_DOWN_DELAY_ANNOTATION } from "./names.ts";
import { durationMs } from "./schedule.ts";
import type { StringMap } from "./specs.ts";

export const LOWEST_TARGET_PERCENT = 50;
export const HIGHEST_TARGET_PERCENT = 99.999;

export const scaleDownDelayIn = (annotations: StringMap): number =>
  durationMs(getOwn(annotations, SCALE_DOWN_DELAY_ANNOTATION) ?? "") ?? 0;

/** The percentage of requests that must find a Ready server. It is undefined if the annotation is absent or invalid. */
export function availabilityTargetIn(annotations: StringMap): number | undefined {
  const percent = percentIn(annotations, AVAILABILITY_TARGET_ANNOTATION);
  return percent >= LOWEST_TARGET_PERCENT && percent <= HIGHEST_TARGET_PERCENT ? percent : undefined;
}
