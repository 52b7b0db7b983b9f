// The manifests of an `apply`. Those that changed nothing left no event, and had no part in the decision.
import type { Manifest } from "../../../../../shared/agones/check-manifest.ts";
import type { Kind } from "../../../../../shared/domain/entities.ts";
import type { Event, EventOf } from "../../../../../shared/domain/events.ts";
import { evolveServer } from "../../../../../shared/domain/evolve/server.ts";
import { kindOf, nameOf, namespaceOf } from "../../../../../shared/domain/keys.ts";
import type { StateView } from "../../../../../shared/domain/state.ts";
import { Random, SUFFIX_LENGTH } from "../../../../../shared/support/random.ts";
import { type Rebuild, requireServer } from "./rebuild.ts";

const KINDS = {
  GameServerApplied: "GameServer",
  GameServerSetApplied: "GameServerSet",
  FleetApplied: "Fleet",
  AutoscalerApplied: "FleetAutoscaler",
  AllocationPolicyApplied: "GameServerAllocationPolicy",
} as const;
type Applied = EventOf<keyof typeof KINDS>;

/** A generated name is drawn again while it is taken, and there are 14 million for each prefix. */
const MOST_DRAWS = 20;

const isApplied = (event: Event): event is Applied => event.type in KINDS;

/** The rule draws a generated name before the UID, so a UID that is not the next draw gives such a name away. */
function hasGeneratedName({ uid }: Applied, random: Random): boolean {
  let draws = 1;
  while (random.uuid() !== uid && draws < MOST_DRAWS) draws += 1;
  return draws > 1;
}

function manifestOf(event: Event, state: StateView, random: Random): Manifest {
  const namespace = namespaceOf(event.entity);
  const name = nameOf(event.entity);
  if (event.type === "MetadataChanged") {
    const { labels, annotations, spec } = evolveServer(requireServer(state, event.entity), event, state);
    return { kind: "GameServer", namespace, name, metadata: { labels, annotations }, spec };
  }
  if (!isApplied(event)) throw new Error(`no manifest gives ${event.type}`);
  const isGenerated = !state.get(kindOf(event.entity) as Kind, event.entity) && hasGeneratedName(event, random);
  const naming = isGenerated ? { generateName: name.slice(0, -SUFFIX_LENGTH) } : { name };
  return { kind: KINDS[event.type], namespace, ...naming, metadata: event.metadata, spec: event.spec } as Manifest;
}

export const manifests: Rebuild<Manifest[]> = ({ id, events }, state) => {
  const random = new Random(id);
  return events.map((event) => manifestOf(event, state, random));
};
