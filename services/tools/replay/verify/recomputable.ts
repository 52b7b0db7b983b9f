// Lists every rule, with the way to check its commits. A test fails if a rule is missing.
import { z } from "zod";
import { applyManifests, deleteResource, scaleResource } from "../../../../shared/domain/apply.ts";
import { controlRollout } from "../../../../shared/domain/control-rollout.ts";
import { createManifests } from "../../../../shared/domain/create.ts";
import { editResource } from "../../../../shared/domain/edit.ts";
import { nameOf } from "../../../../shared/domain/keys.ts";
import { migrationPolicy } from "../../../../shared/domain/migration.ts";
import { observeNodeRead } from "../../../../shared/domain/node-reads.ts";
import { observeNode, observeNodeGone, observePod, observePodRefused } from "../../../../shared/domain/observe.ts";
import { definePolicy } from "../../../../shared/domain/policy.ts";
import { raiseFormat } from "../../../../shared/domain/raise-format.ts";
import type { Rule } from "../../../../shared/domain/rule.ts";
import { undoRollout } from "../../../../shared/domain/undo-rollout.ts";
import { allocate } from "../../../allocator/rules/allocate.ts";
import { allocateOnce, pinKey, recordRemoteReply, releaseKey } from "../../../allocator/rules/idempotency.ts";
import { countUnmetDemand } from "../../../allocator/rules/unmet-demand.ts";
import { moveHorizon } from "../../../archivist/rules/horizon.ts";
import { autoscale } from "../../../autoscaler/rules/autoscale.ts";
import { canaryController } from "../../../fleet/rules/canary.ts";
import { fleetController } from "../../../fleet/rules/fleet.ts";
import { setController } from "../../../fleet/rules/set.ts";
import { observeObjectGone } from "../../../kube-resources/rules/import.ts";
import { resizeSet } from "../../../kube-resources/rules/readopt.ts";
import { beginTakeover, finishTakeover } from "../../../kube-resources/rules/takeover/adoption.ts";
import { observePodMissing } from "../../../kube-runtime/rules/pod-failures.ts";
import { lifecycle } from "../../../lifecycle/rules/lifecycle.ts";
import { removal } from "../../../lifecycle/rules/removal.ts";
import { adoptServer } from "../../../local-runtime/rules/adopt.ts";
import { migrationControllers } from "../../../migration/rules/migration.ts";
import { applyCall } from "../../../sdk-gateway/rules/apply-call.ts";
import { expireClaim } from "../../../sdk-gateway/rules/claim.ts";
import { beginRecording } from "../../../shadow/rules/begin.ts";
import { recordCause } from "../../../shadow/rules/cause.ts";
import { recordNode, recordNodeRead } from "../../../shadow/rules/nodes.ts";
import { recordGone } from "../../../shadow/rules/objects.ts";
import { recordMissedEnding } from "../../../shadow/rules/servers.ts";
import { beginRecovered } from "../../recovery/successor.ts";
import {
  edit,
  foundServer,
  goneObject,
  lateCause,
  manifests,
  missedEnding,
  nodeObservation,
  nodeRead,
  nodeSighting,
  podObservation,
  type RebuildInput,
  readoptedSet,
  recoverySettings,
  requireEvent,
  serverReference,
  shadowPolicy,
  subjectOf,
  takeoverEnd,
} from "./rebuild-input.ts";

export interface RecomputableRule {
  rule: Rule<never, unknown>;
  /** It is used for a commit that does not hold its input. */
  rebuild?: RebuildInput<unknown>;
  /** Its commit begins a log, where nobody can come before it, and so is stored without `expect`. */
  expectsNothing?: true;
}

const withRebuiltInput = <Input>(
  rule: Rule<Input, unknown>,
  rebuild: RebuildInput<NoInfer<Input>>,
): RecomputableRule => ({
  rule,
  rebuild,
});

/** All policies share one rule's name and logic. */
const anyPolicy: Rule<{ entity: string; settings: Record<string, unknown> }> = {
  ...migrationPolicy.rule,
  decide: (state, { entity, settings }, context) =>
    definePolicy(nameOf(entity), z.looseObject({})).rule.decide(state, settings, context),
};

const RULES_THAT_LOG_INPUT: Rule<never, unknown>[] = [
  ...[...migrationControllers, lifecycle, removal, fleetController, setController, canaryController].map(
    ({ rule }) => rule,
  ),
  allocate,
  allocateOnce,
  pinKey,
  releaseKey,
  applyCall,
  expireClaim,
  autoscale,
  moveHorizon,
  deleteResource,
  scaleResource,
  controlRollout,
  undoRollout,
  raiseFormat,
];

const RULES: RecomputableRule[] = [
  ...RULES_THAT_LOG_INPUT.map((rule) => ({ rule })),
  withRebuiltInput(applyManifests, manifests),
  withRebuiltInput(createManifests, manifests),
  withRebuiltInput(editResource, edit),
  withRebuiltInput(anyPolicy, (commit) => requireEvent(commit, "PolicySet")),
  withRebuiltInput(recordRemoteReply, (commit) => {
    const { entity: key, request, expiresMs, reply } = requireEvent(commit, "AllocationKeyAnsweredRemotely");
    return { use: { key, request, keepMs: expiresMs - commit.now }, reply };
  }),
  withRebuiltInput(countUnmetDemand, (commit) => ({
    event: requireEvent(commit, "UnmetDemandCounted"),
    firstTries: [],
  })),

  withRebuiltInput(observeNode, nodeObservation),
  withRebuiltInput(observeNodeRead, nodeRead),
  withRebuiltInput(observeNodeGone, (commit) => ({
    name: nameOf(subjectOf(commit)),
    uid: requireEvent(commit, "NodeRemoved").uid,
  })),
  withRebuiltInput(observePod, (commit, state) => ({
    server: serverReference(commit, state),
    pod: podObservation(commit, state),
  })),
  withRebuiltInput(observePodRefused, (commit, state) => ({
    server: serverReference(commit, state),
    message: requireEvent(commit, "PodRefused").message,
  })),
  withRebuiltInput(observePodMissing, serverReference),
  withRebuiltInput(observeObjectGone, (commit) => ({
    key: subjectOf(commit),
    uid: requireEvent(commit, "ObjectDeleted").uid,
  })),

  { ...withRebuiltInput(beginRecovered, recoverySettings), expectsNothing: true },
  withRebuiltInput(adoptServer, foundServer),
  withRebuiltInput(resizeSet, readoptedSet),
  withRebuiltInput(beginTakeover, () => undefined),
  withRebuiltInput(finishTakeover, takeoverEnd),

  withRebuiltInput(beginRecording, shadowPolicy),
  withRebuiltInput(recordNode, nodeSighting),
  withRebuiltInput(recordNodeRead, nodeRead),
  withRebuiltInput(recordGone, goneObject),
  withRebuiltInput(recordCause, lateCause),
  withRebuiltInput(recordMissedEnding, missedEnding),
];

export const recomputable: ReadonlyMap<string, RecomputableRule> = new Map(
  RULES.map((entry) => [entry.rule.name, entry]),
);

const FROM_KUBERNETES = "it records a Kubernetes object, which the log does not hold";
const FROM_AGONES = "it records an object of Agones, which the log does not hold";

/** Rules whose input cannot be rebuilt, each with the reason that the report gives. */
export const uncheckableRules: ReadonlyMap<string, string> = new Map([
  ["import-object", FROM_KUBERNETES],
  ["adopt-object", FROM_KUBERNETES],
  ["readopt-object", FROM_KUBERNETES],
  ["refresh-server", FROM_KUBERNETES],
  ["take-over-object", FROM_AGONES],
  ["record-server", FROM_AGONES],
  ["record-set", FROM_AGONES],
  ["record-fleet", FROM_AGONES],
]);

/** Rules that never give an event. They go through the writer only to be answered from the head of the log. */
export const readOnlyRules: ReadonlySet<string> = new Set(["allocate.lookUpKey", "allocate.reachHead"]);
