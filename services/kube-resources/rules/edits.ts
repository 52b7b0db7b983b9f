// What someone else changed on a GameServer object, as events. Only fields that differ from what that person saw are
// taken, so a stale copy cannot roll the log back.
import { checkDevSwitches } from "../../../shared/agones/dev-switches.ts";
import { checkAnnotationSize, describeCause } from "../../../shared/agones/metadata.ts";
import { DEV_ADDRESS_ANNOTATION } from "../../../shared/agones/names.ts";
import type { StringMap } from "../../../shared/agones/specs.ts";
import type { SyncedFields } from "../../../shared/agones/synced-fields.ts";
import { recycling } from "../../../shared/domain/dev-server.ts";
import type { Fingerprint, GameServer } from "../../../shared/domain/entities.ts";
import type { Event } from "../../../shared/domain/events.ts";
import { isLeaving, isLive } from "../../../shared/domain/game-server.ts";
import { clamp } from "../../../shared/support/int64.ts";
import { DIGEST_LENGTH, digest } from "../../../shared/support/random.ts";
import { own, sameValue } from "../../../shared/support/records.ts";

/** An event, or why an edit is not taken. */
export type Edit = Event | string;

function patchOf(seen: StringMap, shown: StringMap, logged: StringMap): Record<string, string | null> {
  const removed = Object.keys(seen).filter((key) => !Object.hasOwn(shown, key) && Object.hasOwn(logged, key));
  const written = Object.entries(shown).filter(
    ([key, value]) => own(seen, key) !== digest(value) && own(logged, key) !== value,
  );
  return Object.fromEntries([...removed.map((key) => [key, null]), ...written]);
}

function* metadataEdits(server: GameServer, seen: Fingerprint, shown: SyncedFields): Generator<Edit> {
  const labels = patchOf(seen.labels, shown.labels, server.labels);
  let { [DEV_ADDRESS_ANNOTATION]: devAddress, ...annotations } = patchOf(
    seen.annotations,
    shown.annotations,
    server.annotations,
  );
  if (devAddress !== undefined) yield `${DEV_ADDRESS_ANNOTATION} cannot change on an existing server`;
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
  seen: Fingerprint,
  { state }: SyncedFields,
  untilMs: number | undefined,
): Edit | undefined {
  if (state === seen.state || state === server.state || state === "") return undefined;
  const refusal = (why: string) => `state ${state} was not taken, because ${why}`;
  if (seen.state !== server.state || seen.allocations !== server.allocations) {
    return refusal(`it was written over an earlier ${seen.state || "state"}, and the server is ${server.state} by now`);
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

function* counterEdits(server: GameServer, seen: Fingerprint, shown: SyncedFields): Generator<Edit> {
  for (const [name, written] of Object.entries(shown.counters)) {
    const before = own(seen.counters, name);
    const logged = own(server.counters, name);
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

function* listEdits(server: GameServer, seen: Fingerprint, shown: SyncedFields): Generator<Edit> {
  for (const [name, written] of Object.entries(shown.lists)) {
    const before = own(seen.lists, name);
    const logged = own(server.lists, name);
    // A list too long for the baseline has none, and an edit to it cannot be told from a stale copy.
    if (logged && !before) continue;
    const wasSeen = new Set(before?.values.match(new RegExp(`.{${DIGEST_LENGTH}}`, "g")));
    const held = new Set(logged?.values);
    const wanted = new Set(written.values);
    const removed = [...held].filter((value) => wasSeen.has(digest(value)) && !wanted.has(value));
    const offered = [...wanted].filter((value) => !wasSeen.has(digest(value)) && !held.has(value));
    const capacity = logged && written.capacity === before?.capacity ? logged.capacity : written.capacity;
    const added = offered.slice(0, Math.max(0, Number(capacity) - held.size + removed.length));
    if (added.length < offered.length)
      yield `list ${name} has no room for ${offered.length - added.length} of the new values`;
    if (removed.length + added.length > 0 || capacity !== logged?.capacity) {
      yield { type: "ListChanged", entity: server.key, name, capacity, removed, added };
    }
  }
}

/** `seen` is the object before the edit, and `shown` after it. */
export function editsOf(
  server: GameServer,
  seen: Fingerprint,
  shown: SyncedFields,
  reservedUntilMs: number | undefined,
): Edit[] {
  const state = stateEdit(server, seen, shown, reservedUntilMs);
  return [
    ...metadataEdits(server, seen, shown),
    ...counterEdits(server, seen, shown),
    ...listEdits(server, seen, shown),
    ...(state ? [state] : []),
    // The lifecycle rule resets any other. A member's set would have replaced it by then.
    ...(server.owner && typeof state === "object" && state.type === "ShutdownRequested" ? recycling(server) : []),
  ];
}
