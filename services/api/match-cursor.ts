// A client's place in a list of matches. It holds all that is needed to go on, so any api can take it.
import { z } from "zod";

const wholeNumber = z.int().min(0);

const cursorFields = z.strictObject({
  log: z.string(),
  /** Every page shows the matches as they were at this position and time, those of the first page. */
  position: wholeNumber,
  nowMs: wholeNumber,
  /** The last running match that was sent. */
  running: z.strictObject({ startedMs: z.int(), uid: z.string() }).optional(),
  /** What is left to send ended before this place in the log. Without it, running matches come next. */
  ended: z.strictObject({ position: wholeNumber, index: wholeNumber }).optional(),
});
export type MatchCursor = z.infer<typeof cursorFields>;

export const encodeMatchCursor = (cursor: MatchCursor): string =>
  Buffer.from(JSON.stringify(cursor)).toString("base64url");

export const matchCursorSchema = z.string().transform((text, context): MatchCursor | undefined => {
  if (text === "") return undefined;
  try {
    return cursorFields.parse(JSON.parse(Buffer.from(text, "base64url").toString()));
  } catch {
    context.addIssue("must be the `continue` of the previous page");
    return z.NEVER;
  }
});
