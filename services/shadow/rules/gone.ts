import { kindOf } from "../../../shared/domain/keys.ts";
import { emit, nothing, type Rule } from "../../../shared/domain/rule.ts";
import { OBJECT_DELETED, type ObjectReference } from "./sighting.ts";

export type RecordedKind = "node" | "fleet" | "gss" | "gs";

const EVENT_PREFIXES = { fleet: "Fleet", gss: "GameServerSet", gs: "GameServer" } as const;

/** Logs the deletion of an object that the watch reported as deleted, or that a live read did not find. */
export const recordGone: Rule<ObjectReference> = {
  name: "record-gone",
  version: 1,
  decide(state, { key: entity, uid }) {
    const kind = kindOf(entity) as RecordedKind;
    if (state.get(kind, entity)?.uid !== uid) return nothing;
    if (kind === "node") return emit({ type: "NodeRemoved", entity, uid });
    const prefix = EVENT_PREFIXES[kind];
    const deleted = { type: `${prefix}Deleted`, entity } as const;
    if (state.get(kind, entity)?.deletionMs !== undefined) return emit(deleted);
    return emit({ type: `${prefix}DeletionRequested`, entity, ...OBJECT_DELETED }, deleted);
  },
};
