// What a shadow saw of Agones.
import { migrationPolicySchema } from "../../../../../shared/domain/events.ts";
import { type EntityKey, kindOf } from "../../../../../shared/domain/keys.ts";
import { type MigrationPolicy, migrationPolicy } from "../../../../../shared/domain/migration.ts";
import type { NodeObservation } from "../../../../../shared/domain/observe.ts";
import type { Cause } from "../../../../shadow/rules/cause.ts";
import type { RecordedKind } from "../../../../shadow/rules/gone.ts";
import type { Sighting } from "../../../../shadow/rules/sighting.ts";
import { nodeSeen } from "./observations.ts";
import { findEvent, type Rebuild, requireEvent, serverReference, subjectOf } from "./rebuild.ts";

export const recordingPolicy: Rebuild<MigrationPolicy> = ({ events }, state) => {
  const event = events.find(({ entity }) => entity === migrationPolicy.key);
  return migrationPolicySchema.parse(event?.type === "PolicySet" ? event.settings : migrationPolicy.of(state));
};

export const nodeSighting: Rebuild<Sighting<NodeObservation>> = (commit, state) => {
  const key = subjectOf(commit);
  const seenMs = findEvent(commit, "NodeAddressChanged")?.late ? undefined : commit.now;
  return { key, object: nodeSeen(commit, state), seenMs, after: state.versionOf(key) };
};

export const goneObject: Rebuild<{ key: EntityKey; uid: string }> = (commit, state) => {
  const key = subjectOf(commit);
  return { key, uid: state.get(kindOf(key) as RecordedKind, key)?.uid ?? "" };
};

export const lateCause: Rebuild<{ key: EntityKey; uid: string; cause: Cause; after?: string }> = (commit, state) => {
  const { entity: key, uid, reason, message } = requireEvent(commit, "EndingExplained");
  return { key, uid, cause: { reason, message }, after: state.versionOf(key) ?? undefined };
};

export const missedEnding: Rebuild<{ key: EntityKey; uid: string; cause: Cause }> = (commit, state) => {
  const { reason, message } = requireEvent(commit, "MarkedUnhealthy");
  return { ...serverReference(commit, state), cause: { reason, message } };
};
