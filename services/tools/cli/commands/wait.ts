import { durationMs } from "../../../../shared/agones/schedule.ts";
import { keyOfTarget, notFoundMessage, type ResourceTarget, VIEW_KINDS } from "../../../../shared/domain/view-kinds.ts";
import type { View } from "../../../../shared/domain/views.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import { quote } from "../../../../shared/support/quote.ts";
import type { WatchEvent } from "../../../api/watch.ts";
import { findStack } from "../endpoints.ts";
import { type DataFormat, parseDataFormat } from "../formats/format.ts";
import { print, say } from "../output.ts";
import {
  findTargets,
  type Listing,
  parseSelection,
  type SelectionOptions,
  targetOfView,
  throwIfAny,
} from "../selection.ts";
import { qualifiedName } from "../targets.ts";
import { scopeOf, type WatchScope, watchObjects } from "../watch.ts";
import { type Condition, parseCondition } from "./wait-condition.ts";

interface WaitOptions extends SelectionOptions {
  for: string[];
  timeout: string;
  output?: string;
}

interface Waiting {
  options: WaitOptions;
  /** On the clock of `performance.now`. */
  deadlineMs: number;
  onMet(target: ResourceTarget, view: View): Promise<void>;
}

const WEEK_MS = 604_800_000;
/** However short the time-out, the objects are looked at once. This is how long that may take. */
const FIRST_LOOK_MS = 10_000;

function parseTimeout(text: string): number {
  const timeoutMs = durationMs(text);
  if (timeoutMs === undefined) {
    throw new UserError(`--timeout takes a duration with its unit, such as 90s, 10m or 1h30m, not ${quote(text)}`);
  }
  return timeoutMs < 0 ? WEEK_MS : Math.min(timeoutMs, 3 * WEEK_MS);
}

/** The watch of `scope`, which ends at the deadline, but not before it has shown the objects that are there. */
async function* watchUntilDeadline({ options, deadlineMs }: Waiting, scope: WatchScope) {
  const stopping = new AbortController();
  const stopAfter = (leastMs: number) =>
    setTimeout(() => stopping.abort(), Math.max(leastMs, deadlineMs - performance.now()));
  let timer = stopAfter(FIRST_LOOK_MS);
  try {
    for await (const event of watchObjects(options, scope, stopping.signal)) {
      yield event;
      if (event.type !== "SYNCED") continue;
      clearTimeout(timer);
      timer = stopAfter(0);
    }
  } finally {
    clearTimeout(timer);
  }
}

const timedOut = (subject: string): string => `timed out waiting for the condition on ${subject}`;

/** The targets must be of one kind. Resolves with a message for each that failed. */
async function waitForKind(waiting: Waiting, targets: ResourceTarget[], condition: Condition): Promise<string[]> {
  const [first, ...others] = targets;
  if (!first) return [];
  const pending = new Map(targets.map((target) => [keyOfTarget(target), target]));
  const lastSeen = new Map<string, WatchEvent["type"]>();
  const failures: string[] = [];
  for await (const event of watchUntilDeadline(waiting, scopeOf([first, ...others]))) {
    if (event.type === "SYNCED") {
      for (const [key, target] of pending) {
        if (lastSeen.has(key) || condition.type === "create") continue;
        pending.delete(key);
        if (condition.type !== "delete") failures.push(notFoundMessage(target));
      }
    } else {
      const key = keyOfTarget(targetOfView(event.object));
      const target = pending.get(key);
      if (!target) continue;
      lastSeen.set(key, event.type);
      if (!condition.isMet(event.type === "DELETED" ? undefined : event.object)) continue;
      pending.delete(key);
      await waiting.onMet(target, event.object);
    }
    if (pending.size === 0) break;
  }
  for (const [key, { kind, name }] of pending) {
    const remark = lastSeen.get(key) === "DELETED" ? ", which has been deleted" : "";
    failures.push(timedOut(`${VIEW_KINDS[kind].plural}/${name}${remark}`));
  }
  return failures;
}

/** Waits until the listing has an object. */
async function waitForAny(waiting: Waiting, { kinds: [kind, ...others], ...scope }: Listing): Promise<void> {
  if (!kind || others.length > 0) throw new UserError("--for=create takes one kind");
  for await (const event of watchUntilDeadline(waiting, { kind, ...scope })) {
    if (event.type === "ADDED") return;
  }
  throw new UserError(timedOut(VIEW_KINDS[kind].plural));
}

function reporter(output: string | undefined, format: DataFormat | undefined): Waiting["onMet"] {
  let count = 0;
  return async (target, view) => {
    count += 1;
    if (output === "yaml" && count > 1) await print("---");
    if (format) await format.printValue(view);
    else say(output === "name" ? qualifiedName(target) : `${qualifiedName(target)} condition met`);
  };
}

export async function wait(words: string[], options: WaitOptions): Promise<void> {
  const conditions = options.for.map(parseCondition);
  const deadlineMs = performance.now() + parseTimeout(options.timeout);
  const report = reporter(options.output, await parseDataFormat(options.output));
  const selection = await parseSelection(words, options, { verb: "wait for" });
  const waiting: Waiting = { options, deadlineMs, onMet: async () => {} };
  if ("kinds" in selection && conditions[0]?.type === "create") await waitForAny(waiting, selection);
  const targets = await findTargets(await findStack(options), selection);
  if (targets.length === 0 && conditions.some(({ type }) => type !== "delete")) {
    throw new UserError("no matching resources found");
  }

  const kinds = [...new Set(targets.map(({ kind }) => kind))];
  for (const condition of conditions) {
    if (condition === conditions.at(-1)) waiting.onMet = report;
    const failures: string[] = [];
    for (const kind of kinds) {
      const ofKind = targets.filter((target) => target.kind === kind);
      failures.push(...(await waitForKind(waiting, ofKind, condition)));
    }
    throwIfAny(failures);
  }
}
