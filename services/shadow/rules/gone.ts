import type { Event } from "../../../shared/domain/events.ts";
import { type EntityKey, kindOf } from "../../../shared/domain/keys.ts";
import { emit, nothing, type Rule } from "../../../shared/domain/rule.ts";
import { DELETED } from "./sighting.ts";

export type RecordedKind = "node" | "fleet" | "gss" | "gs";

const WORDS = { fleet: "Fleet", gss: "GameServerSet", gs: "GameServer" } as const;

/** For an object that was seen deleted, or is absent from a live read. */
export const recordGone: Rule<{ key: EntityKey; uid: string }> = {
  name: "record-gone",
  version: 1,
  decide(state, { key: entity, uid }) {
    const kind = kindOf(entity) as RecordedKind;
    if (state.get(kind, entity)?.uid !== uid) return nothing;
    if (kind === "node") return emit({ type: "NodeRemoved", entity, uid });
    const wasAsked = state.get(kind, entity)?.deletionMs !== undefined;
    const asked: Event[] = wasAsked ? [] : [{ type: `${WORDS[kind]}DeletionRequested`, entity, ...DELETED }];
    return emit(...asked, { type: `${WORDS[kind]}Deleted`, entity });
  },
};
