import { quote } from "../support/quote.ts";
import { own } from "../support/records.ts";
import { type Cause, invalid } from "./metadata.ts";
import { AUTO_READY_ANNOTATION, RECYCLE_ANNOTATION } from "./names.ts";
import { formatPath } from "./structure.ts";

/** The annotations that turn a dev server's behaviour on or off. */
export const DEV_SWITCHES: readonly string[] = [AUTO_READY_ANNOTATION, RECYCLE_ANNOTATION];

export function* checkDevSwitches(annotations: Record<string, string | null>, path: string): Generator<Cause> {
  for (const key of DEV_SWITCHES) {
    const value = own(annotations, key);
    if (typeof value !== "string" || /^(true|false)$/i.test(value)) continue;
    yield invalid(`${path}.${formatPath(["annotations", key])}`, `must be "true" or "false", not ${quote(value)}`);
  }
}
