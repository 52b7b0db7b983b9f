import type { Bound } from "../../../shared/log/archive-range.ts";
import { parseMoment } from "../../../shared/support/time.ts";

/** The last position or time that a replay includes. With neither field, it runs to the end. */
export type Until = Bound;

export const parseUntil = (text: string, nowMs = Date.now()): Until => parseMoment(text, nowMs, "--at");
