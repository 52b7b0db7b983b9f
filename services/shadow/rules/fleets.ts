// Records fleets and sets as Agones has them. Its autoscalers write `spec.replicas`, so that is the desired size.
import { withDefaults } from "../../../shared/agones/defaults.ts";
import type { GameServerSetSpec, Metadata } from "../../../shared/agones/specs.ts";
import type { Fleet, GameServerSet } from "../../../shared/domain/entities.ts";
import type { Event } from "../../../shared/domain/events.ts";
import { fleetKey, namespaceOf } from "../../../shared/domain/keys.ts";
import { emit, nothing, type Rule } from "../../../shared/domain/rule.ts";
import { sameValue } from "../../../shared/support/records.ts";
import { controllerOf, isNewVersion, OBJECT_DELETED, type ObservedVersion, withObjectVersion } from "./objects.ts";
import { fleetSpecOf, metadataOf, setSpecOf } from "./specs.ts";

const differsInSizeAtMost = (logged: Fleet | GameServerSet, metadata: Metadata, spec: GameServerSetSpec): boolean =>
  sameValue({ labels: logged.labels, annotations: logged.annotations }, metadata) &&
  sameValue({ ...logged.spec, replicas: spec.replicas }, spec);

/** A change of size alone is logged as scaling, so that the whole template is not logged again. */
function changeEvents(
  observed: ObservedVersion,
  logged: Fleet | GameServerSet | undefined,
  applied: Extract<Event, { type: "FleetApplied" | "GameServerSetApplied" }>,
): Event[] {
  const { entity, metadata, spec } = applied;
  const isFleet = applied.type === "FleetApplied";
  const events: Event[] = [];
  if (!logged || !differsInSizeAtMost(logged, metadata, spec)) {
    events.push(applied);
  } else if (logged.spec.replicas !== spec.replicas) {
    const type = isFleet ? "FleetReplicasSet" : "GameServerSetScaled";
    events.push({ type, entity, from: logged.spec.replicas, to: spec.replicas });
  }
  if (observed.object.metadata.deletionTimestamp && logged?.deletionMs === undefined) {
    events.push({
      type: isFleet ? "FleetDeletionRequested" : "GameServerSetDeletionRequested",
      entity,
      ...OBJECT_DELETED,
    });
  }
  return withObjectVersion(observed, events);
}

export const recordFleet: Rule<ObservedVersion> = {
  name: "record-fleet",
  version: 1,
  decide(state, observed) {
    const { key: entity, object } = observed;
    const logged = state.fleet(entity);
    if (!isNewVersion(state, observed, logged)) return nothing;
    const fields = { uid: object.metadata.uid, metadata: metadataOf(object.metadata), spec: fleetSpecOf(object.spec) };
    return emit(...changeEvents(observed, logged, { type: "FleetApplied", entity, ...fields }));
  },
};

export const recordSet: Rule<ObservedVersion> = {
  name: "record-set",
  version: 1,
  decide(state, observed) {
    const { key: entity, object } = observed;
    const logged = state.set(entity);
    if (!isNewVersion(state, observed, logged)) return nothing;
    const spec = setSpecOf(object.spec);
    const fleet = controllerOf(object, "Fleet");
    const { template: _template, ...serverSpec } = withDefaults(spec.template.spec);
    const owner = fleet && { key: fleetKey(namespaceOf(entity), fleet.name), uid: fleet.uid };
    const fields = { uid: object.metadata.uid, metadata: metadataOf(object.metadata), spec, serverSpec };
    const applied = { type: "GameServerSetApplied" as const, entity, ...fields, ...(owner && { owner }) };
    return emit(...changeEvents(observed, logged, applied));
  },
};
