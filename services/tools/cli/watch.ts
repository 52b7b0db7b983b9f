// Follows the objects of one kind, even across restarts of the stack.
import { setTimeout as sleep } from "node:timers/promises";
import { type ResourceTarget, VIEW_KINDS, type ViewKind } from "../../../shared/domain/view-kinds.ts";
import type { View } from "../../../shared/domain/views.ts";
import { parseJson } from "../../../shared/support/json.ts";
import { sameValue } from "../../../shared/support/records.ts";
import type { WatchEvent } from "../../api/watch.ts";
import { isTransient } from "./client.ts";
import { findStack, type GlobalOptions } from "./endpoints.ts";
import { note } from "./output.ts";
import { requestLines } from "./stream.ts";

export interface WatchScope {
  kind: ViewKind;
  namespace?: string;
  name?: string;
  labelSelector?: string;
}

const RETRY_MS = 500;

/** The narrowest scope that holds all of these objects, which must be of one kind. */
export function scopeOf([first, ...others]: [ResourceTarget, ...ResourceTarget[]]): WatchScope {
  const namespace = others.every((other) => other.namespace === first.namespace) ? first.namespace : undefined;
  return { kind: first.kind, namespace, name: others.length === 0 ? first.name : undefined };
}

/** Turns the events of one connection into changes to `known`, which holds what earlier connections have shown. */
export async function* changesTo(known: Map<string, View>, lines: AsyncIterable<string>): AsyncGenerator<WatchEvent> {
  const unconfirmed = new Map(known);
  for await (const line of lines) {
    const event = parseJson(line) as WatchEvent;
    if (event.type === "SYNCED") {
      for (const [uid, object] of unconfirmed) {
        known.delete(uid);
        yield { type: "DELETED", object };
      }
      yield event;
      continue;
    }
    const { type, object } = event;
    const { uid } = object.metadata;
    const before = known.get(uid);
    unconfirmed.delete(uid);
    if (type === "DELETED") known.delete(uid);
    else known.set(uid, object);
    if (type !== "ADDED" || !before) yield event;
    else if (!sameValue(before, object)) yield { type: "MODIFIED", object };
  }
}

/**
 * It ends when `signal` aborts. After an interruption it gives what differs by then, followed by SYNCED once more.
 * The states in between are not seen.
 */
export async function* watchObjects(
  options: GlobalOptions,
  { kind, ...query }: WatchScope,
  signal?: AbortSignal,
): AsyncGenerator<WatchEvent> {
  const known = new Map<string, View>();
  let hasConnected = false;
  let isWaitingToResume = false;
  while (!signal?.aborted) {
    try {
      // The stack is looked up on each attempt, because it may come back with other ports and another token.
      const { lines } = await requestLines(await findStack(options), `watch/${VIEW_KINDS[kind].plural}`, query, {
        signal,
      });
      hasConnected = true;
      isWaitingToResume = false;
      yield* changesTo(known, lines);
    } catch (error) {
      if (signal?.aborted) return;
      if (!hasConnected || !isTransient(error)) throw error;
      if (!isWaitingToResume) note(`Waiting to resume: ${error.message}`);
      isWaitingToResume = true;
    }
    await sleep(RETRY_MS);
  }
}
