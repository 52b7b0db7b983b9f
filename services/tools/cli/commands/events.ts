import { setTimeout as sleep } from "node:timers/promises";
import { eventTypesIn } from "../../../../shared/domain/event-filter.ts";
import { keyOfTarget } from "../../../../shared/domain/view-kinds.ts";
import type { EventView } from "../../../../shared/log/event-views.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import { parseTime } from "../../../../shared/support/time.ts";
import { ApiError } from "../client.ts";
import { findStack, type GlobalOptions } from "../endpoints.ts";
import { note, print } from "../output.ts";
import { openStream } from "../stream.ts";
import { parseTargets } from "../targets.ts";

export interface EventsOptions extends GlobalOptions {
  follow?: boolean;
  from?: number;
  since?: string;
  until?: string;
  type?: string[];
  fleet?: string;
  node?: string;
  output?: "json";
}

const RETRY_MS = 500;
/** Left to `-o json`, as they are long or of no use to a reader. */
const UNSHOWN = new Set(["spec", "serverSpec", "metadata", "uid", "podUid", "nodeUid", "version", "call"]);
const LONGEST_DETAIL = 300;

function describe({ position, index: _index, time, type, entity, by: _by, ...fields }: EventView): string {
  const details = Object.entries(fields)
    .filter(([name]) => !UNSHOWN.has(name))
    .map(([name, value]) => {
      const text = typeof value === "string" && /^[\w./:-]+$/.test(value) ? value : JSON.stringify(value);
      return `${name}=${text.length > LONGEST_DETAIL ? `${text.slice(0, LONGEST_DETAIL)}…` : text}`;
    });
  return [String(position).padStart(6), time, type.padEnd(20), entity, ...details].join("  ");
}

function entityIn(words: string[], namespace: string | undefined): string | undefined {
  if (words.length === 0) return undefined;
  const [target, ...others] = parseTargets(words, namespace);
  if (!target || others.length > 0) throw new UserError("events takes one KIND/NAME, or nothing for all events");
  return keyOfTarget(target);
}

function filterFor(entity: string | undefined, { namespace, since, until, type, fleet, node }: EventsOptions) {
  // Here and once, so that a time is in the user's zone, and "10m ago" stays put when a follower resumes.
  const absolute = (text?: string) => (text === undefined ? text : new Date(parseTime(text, Date.now())).toISOString());
  return {
    entity,
    // A node is in no namespace, whatever `-n` says.
    namespace: entity && fleet === undefined ? undefined : namespace,
    since: absolute(since),
    until: absolute(until),
    type: type && eventTypesIn(type).join(","),
    fleet,
    node,
  };
}

/** Anything but the api's considered refusal: a stack that restarts has no endpoints file for a while. */
const mayPass = (error: unknown): error is UserError =>
  error instanceof ApiError ? [429, 502, 503, 504].includes(error.status) : error instanceof UserError;

export async function events(words: string[], options: EventsOptions): Promise<void> {
  const entity = entityIn(words, options.namespace);
  const filter = filterFor(entity, options);
  const next = { log: undefined as string | undefined, from: options.from ?? 0, index: 0 };
  for (let interrupted = false; ; await sleep(RETRY_MS)) {
    try {
      // Found anew each time, because a stack may come back with other ports and another token.
      const stream = await openStream(await findStack(options), "events", {
        ...filter,
        ...next,
        follow: options.follow,
        cursors: options.follow,
      });
      next.log = stream.logId;
      interrupted = false;
      for await (const line of stream.lines) {
        if (!("type" in line)) {
          // Past what the filter dropped, or a long quiet would end outside retention.
          Object.assign(next, { from: Number(line.cursor) + 1, index: 0 });
          continue;
        }
        const event = line as EventView;
        await print(options.output === "json" ? JSON.stringify(event) : describe(event));
        next.from = event.position;
        next.index = event.index + 1;
      }
      if (options.follow) continue;
      if (next.index === 0) note(`No events found${entity ? ` for ${entity}` : ""}.`);
      return;
    } catch (error) {
      if (!options.follow || next.log === undefined || !mayPass(error)) throw error;
      if (!interrupted) note(`Waiting to resume: ${error.message}`);
      interrupted = true;
    }
  }
}
