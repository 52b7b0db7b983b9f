// A service that follows the log has a NATS consumer, whose name says which format level that service can read.
import { randomUUID } from "node:crypto";
import { NEWEST_LEVEL } from "../domain/format.ts";

const READER_NAME = /^reader-(?:l([1-9]\d*)-)?[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

export const readerName = (): string => `reader-l${NEWEST_LEVEL}-${randomUUID()}`;

/** Nothing for a consumer that is not Matchyard's. Release 0.1.0, which reads level 1, names no level. */
export function levelOfReader(name: string): number | undefined {
  const match = READER_NAME.exec(name);
  return match ? Number(match[1] ?? 1) : undefined;
}
