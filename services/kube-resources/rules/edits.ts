// Turns what someone else changed on a GameServer object into events, by a three-way merge. `base` is what that person
// saw, `edited` is what they wrote, and `server` is what the log has now. Only fields that differ between the first two
// are taken, so a stale copy cannot roll the log back.

import { checkAnnotationSize, describeCause } from "../../../shared/agones/metadata.ts";
import { DEV_ADDRESS_ANNOTATION } from "../../../shared/agones/names.ts";
import { sizeRefusal } from "../../../shared/agones/server-size.ts";
import type { StringMap } from "../../../shared/agones/specs.ts";
import type { SyncedFields } from "../../../shared/agones/synced-fields.ts";
import { checkDevSwitches } from "../../../shared/agones/validate.ts";
import type { Fingerprint, GameServer } from "../../../shared/domain/entities.ts";
import type { Event, EventOf } from "../../../shared/domain/events.ts";
import { evolveServer } from "../../../shared/domain/evolve/server.ts";
import { isLeaving, isLive, recycleEvents } from "../../../shared/domain/game-server.ts";
import { clamp } from "../../../shared/support/int64.ts";
import { DIGEST_LENGTH, digest } from "../../../shared/support/random.ts";
import { getOwn, sameValue } from "../../../shared/support/records.ts";

/** An event, or why an edit is not taken. */
export type Edit = Event | string;

export const isEvent = (edit: Edit): edit is Event => typeof edit !== "string";
export const isAllocation = (edit: Edit): boolean => isEvent(edit) && edit.type === "Allocated";

function mapPatch(base: StringMap, edited: StringMap, logged: StringMap): Record<string, string | null> {
  const removed = Object.keys(base).filter((key) => !Object.hasOwn(edited, key) && Object.hasOwn(logged, key));
  const written = Object.entries(edited).filter(
    ([key, value]) => getOwn(base, key) !== digest(value) && getOwn(logged, key) !== value,
  );
  return Object.fromEntries([...removed.map((key) => [key, null]), ...written]);
}

function* metadataEdits(server: GameServer, base: Fingerprint, edited: SyncedFields): Generator<Edit> {
  const labels = mapPatch(base.labels, edited.labels, server.labels);
  let annotations = mapPatch(base.annotations, edited.annotations, server.annotations);
  if (Object.hasOwn(annotations, DEV_ADDRESS_ANNOTATION)) {
    yield `${DEV_ADDRESS_ANNOTATION} cannot change on an existing server`;
    delete annotations[DEV_ADDRESS_ANNOTATION];
  }
  for (const [key, value] of Object.entries(annotations)) {
    for (const cause of checkDevSwitches({ [key]: value }, "metadata")) {
      yield describeCause(cause);
      delete annotations[key];
    }
  }
  const merged = Object.entries({ ...server.annotations, ...annotations }).map(([key, value]) => [key, value ?? ""]);
  const [tooLarge] = Object.keys(annotations).length > 0 ? checkAnnotationSize(Object.fromEntries(merged)) : [];
  if (tooLarge) {
    yield `annotations: ${tooLarge.message}`;
    annotations = {};
  }
  const patches = Object.entries({ labels, annotations }).filter(([, patch]) => Object.keys(patch).length > 0);
  if (patches.length > 0) yield { type: "MetadataChanged", entity: server.key, ...Object.fromEntries(patches) };
}

function stateEdit(
  server: GameServer,
  base: Fingerprint,
  { state }: SyncedFields,
  untilMs: number | undefined,
): Edit | undefined {
  if (state === base.state || state === server.state || state === "") return undefined;
  const refusal = (why: string) => `state ${state} was not taken, because ${why}`;
  if (base.state !== server.state || base.allocations !== server.allocations) {
    return refusal(`it was written over an earlier ${base.state || "state"}, and the server is ${server.state} by now`);
  }
  const entity = server.key;
  const why = { reason: "Edited", message: "its state was written on the Kubernetes object" };
  if (state === "Shutdown" && !isLeaving(server)) return { type: "ShutdownRequested", entity, ...why };
  if (!isLive(server)) return refusal(`the server is ${isLeaving(server) ? "leaving" : server.state}`);
  switch (state) {
    case "RequestReady":
    case "Ready":
      return { type: "Readied", entity };
    case "Reserved":
      return { type: "Reserved", entity, ...(untilMs !== undefined && { untilMs }) };
    case "Allocated":
      return { type: "Allocated", entity, via: "edit" };
    case "Unhealthy":
      return { type: "MarkedUnhealthy", entity, ...why };
    default:
      return refusal("only Matchyard sets it");
  }
}

function* counterEdits(server: GameServer, base: Fingerprint, edited: SyncedFields): Generator<Edit> {
  for (const [name, written] of Object.entries(edited.counters)) {
    const before = getOwn(base.counters, name);
    const logged = getOwn(server.counters, name);
    if (sameValue(before, written)) continue;
    let next = written;
    if (before && logged) {
      const capacity = written.capacity === before.capacity ? logged.capacity : written.capacity;
      // Seats taken since the author looked are kept, as if the edit had come before them.
      const takenSince = BigInt(logged.count) - BigInt(before.count);
      const count =
        takenSince === 0n ? written.count : String(clamp(BigInt(written.count) + takenSince, 0n, BigInt(capacity)));
      next = { count, capacity };
    }
    if (!sameValue(logged, next)) yield { type: "CounterChanged", entity: server.key, name, ...next };
  }
}

function* listEdits(server: GameServer, base: Fingerprint, edited: SyncedFields): Generator<Edit> {
  for (const [name, written] of Object.entries(edited.lists)) {
    const before = getOwn(base.lists, name);
    const logged = getOwn(server.lists, name);
    // A list too long for the baseline has none, and an edit to it cannot be told from a stale copy.
    if (logged && !before) continue;
    const baseDigests = new Set(before?.values.match(new RegExp(`.{${DIGEST_LENGTH}}`, "g")));
    const held = new Set(logged?.values);
    const wanted = new Set(written.values);
    const removed = [...held].filter((value) => baseDigests.has(digest(value)) && !wanted.has(value));
    const offered = [...wanted].filter((value) => !baseDigests.has(digest(value)) && !held.has(value));
    const capacity = logged && written.capacity === before?.capacity ? logged.capacity : written.capacity;
    const added = offered.slice(0, Math.max(0, Number(capacity) - held.size + removed.length));
    if (added.length < offered.length) {
      yield `list ${name} has no room for ${offered.length - added.length} of the new values`;
    }
    if (removed.length + added.length > 0 || capacity !== logged?.capacity) {
      yield { type: "ListChanged", entity: server.key, name, capacity, removed, added };
    }
  }
}

export function editsOf(
  server: GameServer,
  base: Fingerprint,
  edited: SyncedFields,
  reservedUntilMs: number | undefined,
): Edit[] {
  const edits = [
    ...metadataEdits(server, base, edited),
    ...counterEdits(server, base, edited),
    ...listEdits(server, base, edited),
  ];
  const state = stateEdit(server, base, edited, reservedUntilMs);
  if (!state) return edits;
  edits.push(state);
  // The lifecycle rule recycles a dev server that stands alone. A set would have replaced its member before that.
  if (server.owner && isEvent(state) && state.type === "ShutdownRequested") edits.push(...recycleEvents(server));
  return edits;
}

const RESIZING = ["MetadataChanged", "CounterChanged", "ListChanged", "PlayersChanged"] as const;

const resizes = (edit: Edit): edit is EventOf<(typeof RESIZING)[number]> =>
  isEvent(edit) && RESIZING.some((type) => type === edit.type);

const withEdit = (server: GameServer, edit: Edit): GameServer =>
  resizes(edit) ? evolveServer(server, edit, { position: 0, timeMs: 0 }) : server;

/**
 * Replaces each edit that would take the server over its size limit by the reason. The object itself fits in etcd, but
 * it may be behind its server, so the two together can add up to more.
 */
export function withinSize(server: GameServer, edits: Edit[]): Edit[] {
  if (!sizeRefusal(server, edits.reduce(withEdit, server))) return edits;
  let current = server;
  return edits.map((edit) => {
    const next = withEdit(current, edit);
    const refusal = sizeRefusal(current, next);
    if (!refusal) current = next;
    return refusal ?? edit;
  });
}
