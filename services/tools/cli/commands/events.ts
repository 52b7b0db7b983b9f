import { setTimeout as sleep } from "node:timers/promises";
import { parseEventTypes } from "../../../../shared/domain/event-filter.ts";
import { keyOfTarget } from "../../../../shared/domain/view-kinds.ts";
import type { EventView } from "../../../../shared/log/event-views.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import { isoTimeOf, parseEndTime, parseTime } from "../../../../shared/support/time.ts";
import { isTransient } from "../client.ts";
import { findStack, type GlobalOptions } from "../endpoints.ts";
import { note, print } from "../output.ts";
import { requestLines } from "../stream.ts";
import { parseTargets } from "../targets.ts";

interface EventsOptions extends GlobalOptions {
  follow?: boolean;
  from?: number;
  since?: string;
  until?: string;
  type?: string[];
  fleet?: string;
  node?: string;
  output?: "json";
}

/** The first event that has not been printed, as the api's query names it. */
interface Cursor {
  /** Unknown until the api has answered once. */
  log?: string;
  from: number;
  index: number;
}

const RETRY_MS = 500;
/** Only `-o json` shows these, because they are long or of no use to a person. */
const HIDDEN_FIELDS = new Set(["spec", "serverSpec", "metadata", "uid", "podUid", "nodeUid", "version", "call"]);
const MAX_VALUE_LENGTH = 300;

function formatValue(value: unknown): string {
  const needsNoQuotes = typeof value === "string" && /^[\w./:-]+$/.test(value);
  const text = needsNoQuotes ? value : JSON.stringify(value);
  return text.length > MAX_VALUE_LENGTH ? `${text.slice(0, MAX_VALUE_LENGTH)}…` : text;
}

function formatEvent({ position, index: _index, time, type, entity, by: _by, ...fields }: EventView): string {
  const details = Object.entries(fields)
    .filter(([name]) => !HIDDEN_FIELDS.has(name))
    .map(([name, value]) => `${name}=${formatValue(value)}`);
  return [String(position).padStart(6), time, type.padEnd(20), entity, ...details].join("  ");
}

function parseEntity(words: string[], namespace: string | undefined): string | undefined {
  if (words.length === 0) return undefined;
  const [target, ...others] = parseTargets(words, namespace);
  if (!target || others.length > 0) throw new UserError("events takes one KIND/NAME, or nothing for all events");
  return keyOfTarget(target);
}

/** Times are resolved here and only once, so that they are in the user's zone, and "10m ago" stays put on a retry. */
function periodQuery(since: string | undefined, until: string | undefined) {
  const nowMs = Date.now();
  const sinceMs = since === undefined ? undefined : parseTime(since, nowMs);
  const untilMs = until === undefined ? undefined : parseEndTime(until, nowMs, sinceMs);
  return { since: isoTimeOf(sinceMs), until: isoTimeOf(untilMs) };
}

function filterQuery(entity: string | undefined, { namespace, since, until, type, fleet, node }: EventsOptions) {
  return {
    entity,
    // An entity's key has its namespace already, and a node is in none, whatever `-n` says.
    namespace: entity && fleet === undefined ? undefined : namespace,
    ...periodQuery(since, until),
    type: type && parseEventTypes(type).join(","),
    fleet,
    node,
  };
}

/** Moves the cursor along as it prints. */
async function printEvents(lines: AsyncIterable<string>, cursor: Cursor, { output }: EventsOptions): Promise<void> {
  for await (const line of lines) {
    const item: EventView | { cursor: number } = JSON.parse(line);
    if ("type" in item) {
      await print(output === "json" ? JSON.stringify(item) : formatEvent(item));
      cursor.from = item.position;
      cursor.index = item.index + 1;
    } else {
      // Skip what the filter dropped. Otherwise the cursor would fall out of retention during a long quiet time.
      cursor.from = item.cursor + 1;
      cursor.index = 0;
    }
  }
}

export async function events(words: string[], options: EventsOptions): Promise<void> {
  const { follow } = options;
  const entity = parseEntity(words, options.namespace);
  const filter = filterQuery(entity, options);
  const cursor: Cursor = { from: options.from ?? 0, index: 0 };
  let isWaitingToResume = false;
  for (;;) {
    try {
      // The stack is looked up on each attempt, because it may come back with other ports and another token.
      const stack = await findStack(options);
      const { logId, lines } = await requestLines(stack, "events", { ...filter, ...cursor, follow, cursors: follow });
      cursor.log = logId;
      isWaitingToResume = false;
      await printEvents(lines, cursor, options);
      if (!follow) break;
    } catch (error) {
      const hasConnected = cursor.log !== undefined;
      if (!follow || !hasConnected || !isTransient(error)) throw error;
      if (!isWaitingToResume) note(`Waiting to resume: ${error.message}`);
      isWaitingToResume = true;
    }
    await sleep(RETRY_MS);
  }
  const printedNothing = cursor.index === 0;
  if (printedNothing) note(entity ? `No events found for ${entity}.` : "No events found.");
}
