// What a log that `matchyard recover` began says of itself, and how it takes in a server that it had lost.
import { z } from "zod";
import type { GameServerSpec, Metadata, Port } from "../agones/specs.ts";
import type { Owner } from "./entities.ts";
import type { Event } from "./events.ts";
import { type EntityKey, policyKey } from "./keys.ts";
import type { StateView } from "./state.ts";

export const RECOVERY_KEY = policyKey("recovery");

/** `position` is the record that began the log, and `trusted` the last one that was taken from the log before. */
export function recoveryOf(state: StateView): { position: number; trusted: number } | undefined {
  const policy = state.get("policy", RECOVERY_KEY);
  return policy && { position: policy.position, trusted: z.int().catch(0).parse(policy.settings.trusted) };
}

/** No runtime has worked with this log, so it cannot account for any pod. */
export const isBlank = (state: StateView): boolean => state.count("node") === 0 && !recoveryOf(state);

export const BLANK_BESIDE_PODS = "the log is empty, but game servers are running";

/** The log lacks it because records were lost, and not because it has been deleted since. */
export const mayBeLost = (state: StateView, key: EntityKey): boolean =>
  state.versionOf(key) === null && recoveryOf(state) !== undefined;

export interface FoundServer {
  key: EntityKey;
  uid: string;
  owner?: Owner;
  metadata: Metadata;
  spec: GameServerSpec;
  ports?: Port[];
}

/** Nobody can say that it has no players, so it comes back Allocated. Without its set, it stands alone. */
export function adoptionOf(state: StateView, { key: entity, uid, owner, metadata, spec, ports }: FoundServer): Event[] {
  const set = owner && state.set(owner.key);
  const isMember = set && set.uid === owner.uid && set.deletionMs === undefined;
  return [
    isMember
      ? { type: "GameServerCreated", entity, uid, set: set.key }
      : { type: "GameServerApplied", entity, uid, metadata, spec },
    ...(ports ? [{ type: "PortsAssigned" as const, entity, ports }] : []),
    { type: "Allocated", entity, via: "recovery" },
    // Last, so that it keeps its stamp of allocation: games take a new one for a new match.
    { type: "MetadataChanged", entity, ...metadata },
  ];
}
