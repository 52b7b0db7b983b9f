import { quote } from "../support/quote.ts";
import { own } from "../support/records.ts";
import { type Cause, invalid } from "./metadata.ts";
import { DEV_SWITCHES } from "./names.ts";
import { formatPath } from "./structure.ts";

export function* checkDevSwitches(annotations: Record<string, string | null>, path: string): Generator<Cause> {
  for (const key of DEV_SWITCHES) {
    const value = own(annotations, key);
    if (typeof value !== "string" || /^(true|false)$/i.test(value)) continue;
    yield invalid(`${path}.${formatPath(["annotations", key])}`, `must be "true" or "false", not ${quote(value)}`);
  }
}
