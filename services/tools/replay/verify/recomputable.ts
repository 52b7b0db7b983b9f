// Every rule in the tree stands here, with the way to check its commits. A test holds that.
import { z } from "zod";
import { applyManifests, deleteResource, scaleResource } from "../../../../shared/domain/apply.ts";
import { nameOf } from "../../../../shared/domain/keys.ts";
import { migrationPolicy } from "../../../../shared/domain/migration.ts";
import { observeNodeRead } from "../../../../shared/domain/node-reads.ts";
import { observeNode, observeNodeGone, observePod, observePodRefused } from "../../../../shared/domain/observe.ts";
import { definePolicy } from "../../../../shared/domain/policy.ts";
import { raiseFormat } from "../../../../shared/domain/raise-format.ts";
import type { Rule } from "../../../../shared/domain/rule.ts";
import { allocate } from "../../../allocator/rules/allocate.ts";
import { allocateOnce, pinKey, recordRemoteReply, releaseKey } from "../../../allocator/rules/keyed.ts";
import { moveHorizon } from "../../../archivist/rules/horizon.ts";
import { autoscale } from "../../../autoscaler/rules/autoscale.ts";
import { fleetController } from "../../../fleet/rules/fleet.ts";
import { setController } from "../../../fleet/rules/set.ts";
import { observeObjectGone } from "../../../kube-resources/rules/import.ts";
import { resizeSet } from "../../../kube-resources/rules/readopt.ts";
import { beginTakeover, finishTakeover } from "../../../kube-resources/rules/take-over.ts";
import { observePodMissing } from "../../../kube-runtime/rules/missing-pod.ts";
import { lifecycle } from "../../../lifecycle/rules/lifecycle.ts";
import { removal } from "../../../lifecycle/rules/removal.ts";
import { adoptServer } from "../../../local-runtime/rules/adopt.ts";
import { migrationControllers } from "../../../migration/rules/migration.ts";
import { applyCall } from "../../../sdk-gateway/rules/apply-call.ts";
import { expireClaim } from "../../../sdk-gateway/rules/claim.ts";
import { beginRecording } from "../../../shadow/rules/begin.ts";
import { recordCause } from "../../../shadow/rules/cause.ts";
import { recordGone } from "../../../shadow/rules/gone.ts";
import { recordNode, recordNodeRead } from "../../../shadow/rules/nodes.ts";
import { recordMissedEnding } from "../../../shadow/rules/servers.ts";
import { beginRecovered } from "../../recovery/successor.ts";
import { manifests } from "./inputs/manifests.ts";
import { nodeRead, nodeSeen, podSeen } from "./inputs/observations.ts";
import { type Rebuild, requireEvent, serverReference, subjectOf } from "./inputs/rebuild.ts";
import { foundServer, readoptedSet, recovery, takeoverEnd } from "./inputs/recovery.ts";
import { goneObject, lateCause, missedEnding, nodeSighting, recordingPolicy } from "./inputs/shadow.ts";

export interface Recomputable {
  rule: Rule<never, unknown>;
  /** For a commit that does not hold its input. */
  rebuild?: Rebuild<unknown>;
  /** Its commit begins a log, where nobody can come before it, and so is stored without `expect`. */
  expectsNothing?: true;
}

const rebuilt = <Input>(rule: Rule<Input, unknown>, rebuild: Rebuild<NoInfer<Input>>): Recomputable => ({
  rule,
  rebuild,
});

/** All policies share one rule's name and logic. */
const anyPolicy: Rule<{ entity: string; settings: Record<string, unknown> }> = {
  ...migrationPolicy.rule,
  decide: (state, { entity, settings }, context) =>
    definePolicy(nameOf(entity), z.looseObject({})).rule.decide(state, settings, context),
};

const LOG_THEIR_INPUT: Rule<never, unknown>[] = [
  ...[...migrationControllers, lifecycle, removal, fleetController, setController].map(({ rule }) => rule),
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
  raiseFormat,
];

const RULES: Recomputable[] = [
  ...LOG_THEIR_INPUT.map((rule) => ({ rule })),
  rebuilt(applyManifests, manifests),
  rebuilt(anyPolicy, (commit) => requireEvent(commit, "PolicySet")),
  rebuilt(recordRemoteReply, (commit) => {
    const { entity: key, request, expiresMs, reply } = requireEvent(commit, "AllocationKeyAnsweredRemotely");
    return { use: { key, request, keepMs: expiresMs - commit.now }, reply };
  }),

  rebuilt(observeNode, nodeSeen),
  rebuilt(observeNodeRead, nodeRead),
  rebuilt(observeNodeGone, (commit) => ({
    name: nameOf(subjectOf(commit)),
    uid: requireEvent(commit, "NodeRemoved").uid,
  })),
  rebuilt(observePod, (commit, state) => ({ server: serverReference(commit, state), pod: podSeen(commit, state) })),
  rebuilt(observePodRefused, (commit, state) => ({
    server: serverReference(commit, state),
    message: requireEvent(commit, "PodRefused").message,
  })),
  rebuilt(observePodMissing, serverReference),
  rebuilt(observeObjectGone, (commit) => ({ key: subjectOf(commit), uid: requireEvent(commit, "ObjectDeleted").uid })),

  { ...rebuilt(beginRecovered, recovery), expectsNothing: true },
  rebuilt(adoptServer, foundServer),
  rebuilt(resizeSet, readoptedSet),
  rebuilt(beginTakeover, () => undefined),
  rebuilt(finishTakeover, takeoverEnd),

  rebuilt(beginRecording, recordingPolicy),
  rebuilt(recordNode, nodeSighting),
  rebuilt(recordNodeRead, nodeRead),
  rebuilt(recordGone, goneObject),
  rebuilt(recordCause, lateCause),
  rebuilt(recordMissedEnding, missedEnding),
];

export const recomputable: ReadonlyMap<string, Recomputable> = new Map(RULES.map((entry) => [entry.rule.name, entry]));

const FROM_KUBERNETES = "it records a Kubernetes object, which the log does not hold";
const FROM_AGONES = "it records an object of Agones, which the log does not hold";

/** Rules whose input is lost, each with the reason that the report gives. */
export const plainFacts: ReadonlyMap<string, string> = new Map([
  ["import-object", FROM_KUBERNETES],
  ["adopt-object", FROM_KUBERNETES],
  ["readopt-object", FROM_KUBERNETES],
  ["refresh-server", FROM_KUBERNETES],
  ["take-over-object", FROM_AGONES],
  ["record-server", FROM_AGONES],
  ["record-set", FROM_AGONES],
  ["record-fleet", FROM_AGONES],
]);

/** They go through the writer only to be answered from the head of the log. */
export const neverCommit: ReadonlySet<string> = new Set(["allocate.lookUpKey", "allocate.reachHead"]);
