// Imports the writes of Agones's sidecar, which an adopted pod keeps. That sidecar passes its game's SDK calls on by
// writing on the object. It writes each thing once, whatever state it finds there, and times reservations itself.

import type { KubeObject } from "../../../../shared/agones/kube-objects.ts";
import { LAST_ALLOCATED_ANNOTATION } from "../../../../shared/agones/names.ts";
import {
  playersOfObject,
  reservedUntilOfObject,
  type SyncedFields,
  syncedFieldsOf,
} from "../../../../shared/agones/synced-fields.ts";
import type { Fingerprint, GameServer } from "../../../../shared/domain/entities.ts";
import type { Event } from "../../../../shared/domain/events.ts";
import { digest } from "../../../../shared/support/random.ts";
import { getOwn } from "../../../../shared/support/records.ts";
import { type Edit, editsOf, isAllocation } from "../edits.ts";

/** How far a node's clock may be ahead of ours. */
const SKEW_MS = 5_000;

export interface SidecarEdits {
  edits: Edit[];
  /** When the sidecar will ask for Ready because of a reservation that the log refused. */
  sidecarTimerMs?: number;
}

export function playerChanges(
  { key: entity, players }: Pick<GameServer, "key" | "players">,
  object: KubeObject,
): Event[] {
  const written = playersOfObject(object);
  if (!written) return [];
  const held = new Set(players?.ids);
  const wanted = new Set(written.ids);
  const removed = [...held].filter((id) => !wanted.has(id));
  const added = [...wanted].filter((id) => !held.has(id));
  const isSame = removed.length + added.length === 0 && written.capacity === players?.capacity;
  return isSame ? [] : [{ type: "PlayersChanged", entity, capacity: written.capacity, removed, added }];
}

/** A second Reserve changes only the reservation's end, which the baseline does not hold. */
function renewalEvents(
  { key: entity, state, reservedUntilMs }: GameServer,
  edited: SyncedFields,
  untilMs: number | undefined,
): Event[] {
  if (state !== "Reserved" || edited.state !== "Reserved" || untilMs === reservedUntilMs) return [];
  return [{ type: "Reserved", entity, ...(untilMs !== undefined && { untilMs }) }];
}

/**
 * As with our own sidecar, the game may ask for any state. The exception is a Ready or Reserve that it sent before an
 * allocation had reached it. `base` is as in edits.ts.
 */
export function sidecarEdits(server: GameServer, base: Fingerprint, object: KubeObject, now: number): SidecarEdits {
  const edited = syncedFieldsOf(object);
  const untilMs = reservedUntilOfObject(object);
  const timerMs = server.object?.sidecarTimerMs;
  const others = [...playerChanges(server, object), ...renewalEvents(server, edited, untilMs)];
  const editsExceptState = (state: string) => [
    ...editsOf(server, { ...base, state }, { ...edited, state }, untilMs),
    ...others,
  ];
  if (edited.state === base.state) {
    const stamp = getOwn(edited.annotations, LAST_ALLOCATED_ANNOTATION);
    const hasAllocated = stamp !== undefined && digest(stamp) !== getOwn(base.annotations, LAST_ALLOCATED_ANNOTATION);
    // Any call for a state stops the timer, and an Allocate on an Allocated server shows only in its stamp.
    const renewedMs = timerMs !== undefined && edited.state === "Reserved" ? untilMs : timerMs;
    return { edits: editsExceptState(base.state), sidecarTimerMs: hasAllocated ? undefined : renewedMs };
  }
  const asksForReady = edited.state === "RequestReady" || edited.state === "Ready";
  const refused = (why: string) => [
    ...editsExceptState(edited.state),
    `state ${edited.state} was not taken, because ${why}`,
  ];
  if ((asksForReady || edited.state === "Reserved") && base.allocations !== server.allocations) {
    return {
      edits: refused("the server had been allocated meanwhile"),
      sidecarTimerMs: asksForReady ? undefined : untilMs,
    };
  }
  if (asksForReady && timerMs !== undefined && now >= timerMs - SKEW_MS) {
    return { edits: refused("it ends a reservation that had lost to an allocation") };
  }
  const edits = editsOf(server, { ...base, state: server.state, allocations: server.allocations }, edited, untilMs);
  // The allocation goes first, so that the sidecar's own stamp stays: games take a new one for a new match.
  return { edits: [...edits.filter(isAllocation), ...edits.filter((edit) => !isAllocation(edit)), ...others] };
}
