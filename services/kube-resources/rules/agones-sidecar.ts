// Agones's sidecar speaks for its game by writing on the object. It writes each thing once, whatever state it finds
// there, and keeps the timer of a reservation itself.

import type { KubeObject } from "../../../shared/agones/kube-objects.ts";
import { LAST_ALLOCATED_ANNOTATION } from "../../../shared/agones/names.ts";
import { playersOn, reservedUntilOn, type SyncedFields, syncedFieldsOf } from "../../../shared/agones/synced-fields.ts";
import type { Fingerprint, GameServer } from "../../../shared/domain/entities.ts";
import type { Event } from "../../../shared/domain/events.ts";
import { digest } from "../../../shared/support/random.ts";
import { own } from "../../../shared/support/records.ts";
import { type Edit, editsOf } from "./edits.ts";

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
  const written = playersOn(object);
  if (!written) return [];
  const held = new Set(players?.ids);
  const wanted = new Set(written.ids);
  const removed = [...held].filter((id) => !wanted.has(id));
  const added = [...wanted].filter((id) => !held.has(id));
  const isSame = removed.length + added.length === 0 && written.capacity === players?.capacity;
  return isSame ? [] : [{ type: "PlayersChanged", entity, capacity: written.capacity, removed, added }];
}

/** A second Reserve changes only the end, which the baseline does not hold. */
function renewal(
  { key: entity, state, reservedUntilMs }: GameServer,
  shown: SyncedFields,
  untilMs: number | undefined,
): Event[] {
  if (state !== "Reserved" || shown.state !== "Reserved" || untilMs === reservedUntilMs) return [];
  return [{ type: "Reserved", entity, ...(untilMs !== undefined && { untilMs }) }];
}

const isAllocation = (edit: Edit): boolean => typeof edit !== "string" && edit.type === "Allocated";

/** As with our own sidecar, any state counts, but for a Ready or Reserve from before an allocation reached the game. */
export function sidecarEdits(server: GameServer, seen: Fingerprint, object: KubeObject, now: number): SidecarEdits {
  const shown = syncedFieldsOf(object);
  const untilMs = reservedUntilOn(object);
  const timerMs = server.object?.sidecarTimerMs;
  const others = [...playerChanges(server, object), ...renewal(server, shown, untilMs)];
  const allBut = (state: string) => [...editsOf(server, { ...seen, state }, { ...shown, state }, untilMs), ...others];
  if (shown.state === seen.state) {
    const stamp = own(shown.annotations, LAST_ALLOCATED_ANNOTATION);
    const hasAllocated = stamp !== undefined && digest(stamp) !== own(seen.annotations, LAST_ALLOCATED_ANNOTATION);
    // Any call for a state stops the timer, and an Allocate on an Allocated server shows only in its stamp.
    const renewedMs = timerMs !== undefined && shown.state === "Reserved" ? untilMs : timerMs;
    return { edits: allBut(seen.state), sidecarTimerMs: hasAllocated ? undefined : renewedMs };
  }
  const frees = shown.state === "RequestReady" || shown.state === "Ready";
  const refused = (why: string) => [...allBut(shown.state), `state ${shown.state} was not taken, because ${why}`];
  if ((frees || shown.state === "Reserved") && seen.allocations !== server.allocations) {
    return { edits: refused("the server had been allocated meanwhile"), sidecarTimerMs: frees ? undefined : untilMs };
  }
  if (frees && timerMs !== undefined && now >= timerMs - SKEW_MS) {
    return { edits: refused("it ends a reservation that had lost to an allocation") };
  }
  const edits = editsOf(server, { ...seen, state: server.state, allocations: server.allocations }, shown, untilMs);
  // The allocation goes first, so that the sidecar's own stamp stays: games take a new one for a new match.
  return { edits: [...edits.filter(isAllocation), ...edits.filter((edit) => !isAllocation(edit)), ...others] };
}
