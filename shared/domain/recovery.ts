// A log that `matchyard recover` began: how to recognise one, and how it takes back a server whose records were lost.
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
export const isBlankLog = (state: StateView): boolean => state.count("node") === 0 && !recoveryOf(state);

export const BLANK_BESIDE_PODS = "the log is empty, but game servers are running";

/** The log may lack this entity because records were lost. One that was deleted since would have left a version. */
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

/** The server may have players, so it comes back Allocated. If its set is gone, it comes back without an owner. */
export function eventsForFoundServer(
  state: StateView,
  { key: entity, uid, owner, metadata, spec, ports }: FoundServer,
): Event[] {
  const set = owner && state.set(owner.key);
  const events: Event[] = [];
  if (set && set.uid === owner.uid && set.deletionMs === undefined) {
    events.push({ type: "GameServerCreated", entity, uid, set: set.key });
  } else {
    events.push({ type: "GameServerApplied", entity, uid, metadata, spec });
  }
  if (ports) events.push({ type: "PortsAssigned", entity, ports });
  events.push({ type: "Allocated", entity, via: "recovery" });
  // This comes last to put back the old last-allocated annotation. A game would take a new value for a new match.
  events.push({ type: "MetadataChanged", entity, ...metadata });
  return events;
}
