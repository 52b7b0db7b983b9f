// The objects of one kind as they are now, and then each change to them, as lines of JSON.
import { type LabelSelector, matchesLabels } from "../../shared/agones/selectors.ts";
import type { Entity } from "../../shared/domain/entities.ts";
import { asServer } from "../../shared/domain/game-server.ts";
import { type EntityKey, kindOf } from "../../shared/domain/keys.ts";
import type { ViewKind } from "../../shared/domain/view-kinds.ts";
import { gameServerView, type View, viewOf } from "../../shared/domain/views.ts";
import type { FoldedRecord } from "../../shared/log/fold.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { sleep } from "../../shared/support/clock.ts";
import { stringifyJson } from "../../shared/support/json.ts";
import { compareText, sameValue } from "../../shared/support/records.ts";
import { LiveQueue } from "./feed.ts";

/** SYNCED follows the objects that were there at the start. */
export type WatchEvent = { type: "ADDED" | "MODIFIED" | "DELETED"; object: View } | { type: "SYNCED" };

export interface WatchFilter {
  kind: ViewKind;
  namespace?: string;
  name?: string;
  selector: LabelSelector;
}

const SYNCED = stringifyJson({ type: "SYNCED" });
const COMPARE_EVERY_MS = 100;

function isWatched({ kind, namespace, name, selector }: WatchFilter, entity: Entity): boolean {
  if (kindOf(entity.key) !== kind || !("name" in entity)) return false;
  if (name !== undefined && entity.name !== name) return false;
  if (!("namespace" in entity)) return matchesLabels(selector, {});
  return (namespace === undefined || entity.namespace === namespace) && matchesLabels(selector, entity.labels);
}

const withoutVersion = (view: View) => ({ ...view, metadata: { ...view.metadata, resourceVersion: "" } });

/** A change that shows in no field but `resourceVersion` gives no line. */
function linesBetween(before: View | undefined, after: View | undefined): string[] {
  const line = (type: WatchEvent["type"], object: View | undefined) =>
    object ? [stringifyJson({ type, object })] : [];
  if (!before || !after || before.metadata.uid !== after.metadata.uid) {
    return [...line("DELETED", before), ...line("ADDED", after)];
  }
  return sameValue(withoutVersion(before), withoutVersion(after)) ? [] : line("MODIFIED", after);
}

const watchedEntities = ({ reader }: ServiceContext, filter: WatchFilter): Entity[] =>
  [...reader.state.all(filter.kind)]
    .filter((entity) => isWatched(filter, entity))
    .sort((a, b) => compareText(a.key, b.key));

/** A server may be in a state for only a moment, so each commit that changes it gives a line. */
async function* watchServers(context: ServiceContext, filter: WatchFilter, signal: AbortSignal) {
  const watchedView = (entity: Entity | undefined) => {
    const server = asServer(entity);
    return server && isWatched(filter, server) ? gameServerView(server) : undefined;
  };
  function render({ commits }: FoldedRecord): string {
    const lines = commits.flatMap(({ changes }) => {
      const spans = new Map<EntityKey, { first?: Entity; last?: Entity }>();
      for (const { event, before, after } of changes) {
        spans.set(event.entity, { first: before, ...spans.get(event.entity), last: after });
      }
      return [...spans.values()].flatMap(({ first, last }) => linesBetween(watchedView(first), watchedView(last)));
    });
    return lines.join("\n");
  }
  // There is no await between these two, so the list and the changes meet exactly.
  const servers = watchedEntities(context, filter);
  const live = new LiveQueue(context.reader, render, signal);
  try {
    for (const server of servers.splice(0)) yield* linesBetween(undefined, watchedView(server));
    yield SYNCED;
    for (;;) {
      const { text } = await live.next();
      if (text) yield text;
    }
  } finally {
    live.close();
  }
}

/** The status of a fleet or set follows from other entities, so these few objects are compared whenever the log moves. */
async function* watchByComparing(context: ServiceContext, filter: WatchFilter, signal: AbortSignal) {
  const { reader, clock } = context;
  const live = new LiveQueue(reader, () => "", signal);
  let shown = new Map<EntityKey, View | undefined>();
  function changedLines(): string[] {
    const before = shown;
    shown = new Map(watchedEntities(context, filter).map(({ key }) => [key, viewOf(reader.state, filter.kind, key)]));
    const keys = new Set([...before.keys(), ...shown.keys()]);
    return [...keys].flatMap((key) => linesBetween(before.get(key), shown.get(key)));
  }
  try {
    yield* changedLines();
    yield SYNCED;
    for (;;) {
      await live.next();
      yield* changedLines();
      await sleep(clock, COMPARE_EVERY_MS, signal);
    }
  } finally {
    live.close();
  }
}

/** It ends only by throwing. */
export const watchLines = (context: ServiceContext, filter: WatchFilter, signal: AbortSignal): AsyncIterable<string> =>
  filter.kind === "gs" ? watchServers(context, filter, signal) : watchByComparing(context, filter, signal);
