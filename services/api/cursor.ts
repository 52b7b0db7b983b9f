// Where a follower of events is. As text it is `POSITION[.INDEX][@LOG]`, and without an index covers its whole record.
import { z } from "zod";
import type { Head } from "../../shared/log/log.ts";
import { Refusal } from "./errors.ts";

/** The first event that is still wanted. */
export interface Cursor {
  /** 0 asks for whatever is kept. Any other position promises that nothing is missed. */
  from: number;
  index: number;
  log?: string;
}

const CURSOR = /^(?:oldest|(\d{1,15})(?:\.(\d{1,9}))?(?:@([\w-]{1,64}))?)$/;

function cursorAfter(text: string): Cursor {
  const [, position, index, log] = CURSOR.exec(text) ?? [];
  if (position === undefined) return { from: 0, index: 0 };
  return index === undefined
    ? { from: Number(position) + 1, index: 0, log }
    : { from: Number(position), index: Number(index) + 1, log };
}

export const cursorSchema = z
  .string()
  .regex(CURSOR, "must be a position, the id of an event, or `oldest`")
  .transform(cursorAfter);

export const idOf = (log: string, position: number, index?: number): string =>
  `${position}${index === undefined ? "" : `.${index}`}@${log}`;

export function checkLog(log: string | undefined, { logId }: Head): void {
  if (log === undefined || log === logId) return;
  throw new Refusal("Conflict", "the log was replaced by another, in which the old positions mean nothing");
}

/** What a follower has seen must be in the log. */
export function checkSeen({ from, index }: Cursor, { position }: Head): void {
  const seen = index > 0 ? from : from - 1;
  if (seen <= position) return;
  throw new Refusal("Conflict", `position ${seen} is ahead of the log, which ends at position ${position}`);
}

export function checkKept({ from }: Cursor, oldest: number): void {
  if (from === 0 || from >= oldest) return;
  throw new Refusal("Gone", `position ${from} has fallen out of retention: events start at position ${oldest}`);
}
