// A client's place in the events. As text it is `POSITION[.INDEX][@LOG]`, and names the last event that the client has
// seen. Without an index, it stands for every event of that record.
import { z } from "zod";
import type { Head } from "../../shared/log/log.ts";
import { Refusal } from "./errors.ts";

/** The first event that the client has not seen. */
export interface Cursor {
  /** A record's position. 0 asks for whatever is retained. From any other position, no event may be missed. */
  from: number;
  /** The event's index in that record. */
  index: number;
  /** The id of the log that the position belongs to. */
  log?: string;
}

export const OLDEST: Cursor = { from: 0, index: 0 };

const CURSOR_PATTERN = /^(?:oldest|(\d{1,15})(?:\.(\d{1,9}))?(?:@([\w-]{1,64}))?)$/;

function cursorAfter(text: string): Cursor {
  const [, position, index, log] = CURSOR_PATTERN.exec(text) ?? [];
  if (position === undefined) return OLDEST;
  if (index === undefined) return { from: Number(position) + 1, index: 0, log };
  return { from: Number(position), index: Number(index) + 1, log };
}

export const cursorSchema = z
  .string()
  .regex(CURSOR_PATTERN, "must be a position, the id of an event, or `oldest`")
  .transform(cursorAfter);

export function eventId(logId: string, position: number, index?: number): string {
  return index === undefined ? `${position}@${logId}` : `${position}.${index}@${logId}`;
}

export function checkSameLog(logId: string | undefined, head: Head): void {
  if (logId === undefined || logId === head.logId) return;
  throw new Refusal("Conflict", "the log was replaced by another, in which the old positions mean nothing");
}

/** The log must hold everything that the client says it has seen. */
export function checkNotAhead({ from, index }: Cursor, head: Head): void {
  const lastSeen = index > 0 ? from : from - 1;
  if (lastSeen <= head.position) return;
  throw new Refusal("Conflict", `position ${lastSeen} is ahead of the log, which ends at position ${head.position}`);
}

export function checkRetained({ from }: Cursor, oldestPosition: number): void {
  if (from === 0 || from >= oldestPosition) return;
  throw new Refusal("Gone", `position ${from} has fallen out of retention: events start at position ${oldestPosition}`);
}
