import type { Bound } from "../../../shared/log/archive-range.ts";
import { parseMoment } from "../../../shared/support/time.ts";

/** Where a replay stops, included. With neither field it runs to the end. */
export type Until = Bound;

export const parseUntil = (text: string, nowMs = Date.now()): Until => parseMoment(text, nowMs, "--at");
