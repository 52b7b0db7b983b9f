import { z } from "zod";
import { UserError } from "../../shared/support/errors.ts";

/** Where a replay stops. Both bounds are included, and with neither it runs to the end. */
export interface Until {
  position?: number;
  timeMs?: number;
}

const timeSchema = z.iso.datetime({ offset: true, local: true });

/** Digits are a position. A time without a zone is in this machine's. */
export function parseUntil(text: string): Until {
  if (/^\d{1,15}$/.test(text)) return { position: Number(text) };
  const time = text.trim().toUpperCase().replace(" ", "T");
  if (timeSchema.safeParse(time).success) return { timeMs: Date.parse(time) };
  throw new UserError(`--at takes a position, such as 42, or a time, such as 2026-03-01T18:30:00Z, not "${text}"`);
}
