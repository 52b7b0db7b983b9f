import { expect, test } from "vitest";
import { readyServer, START_MS, World } from "../../test/support/world.ts";
import { SIDECAR_NAME } from "../agones/names.ts";
import { isPodOf, slimPod } from "./kube-pod.ts";
import { nodeObservation, slimNode } from "./node-facts.ts";
import { podObservation, whyCannotStart } from "./pod-facts.ts";

const at = (seconds) => new Date(START_MS + seconds * 1000).toISOString();
/** Its game started at 0 s, and called Ready at 10 s. */
const ready = { ...new World().given(readyServer("game")).server("game"), stateSinceMs: START_MS + 10_000 };
const starting = { ...ready, state: "Scheduled" };
const ended = (exitCode, seconds = 20, more = {}) => ({
  terminated: { exitCode, startedAt: at(0), finishedAt: at(seconds), ...more },
});
const running = (seconds) => ({ running: { startedAt: at(seconds) } });

const podWith = ({ game = undefined, spec = {}, metadata = {}, ...status }) =>
  slimPod({
    metadata: { name: "game", uid: ready.pod.uid, resourceVersion: "9", ...metadata },
    spec: { nodeName: "node-1", restartPolicy: "Never", ...spec },
    status: { phase: "Running", containerStatuses: game && [{ name: "game", ...game }], ...status },
  });
const seen = (server, pod) => podObservation(server, podWith(pod));

test("a game that has exited for good is reported, whatever the pod's phase", () => {
  expect(seen(starting, { game: { state: ended(0) } }).exit).toEqual({ exitCode: 0 });
  const killed = ended(137, 20, { reason: "OOMKilled", message: "two\nlines\u001b" });
  expect(seen(ready, { phase: "Failed", game: { state: killed } })).toMatchObject({
    exit: { exitCode: 137, message: "OOMKilled; last output: two lines" },
    failure: undefined,
  });
});

test("a restart in place ends a server only if the run that ended was serving", () => {
  const spec = { restartPolicy: "Always" };
  const restarted = (seconds) => ({ spec, game: { state: running(seconds + 1), lastState: ended(1, seconds) } });
  expect(seen(starting, { spec, game: { state: ended(1) } }).exit).toBeUndefined();
  expect(seen(starting, restarted(5))).toMatchObject({ exit: undefined, startedMs: START_MS + 6_000 });
  expect(seen(ready, restarted(20)).exit).toEqual({ exitCode: 1 });
  expect(seen(ready, { spec, game: { state: ended(1) } }).exit).toEqual({ exitCode: 1 });
  // The status of a crash before Ready arrives late; or the node's clock is ahead, but the next run is logged.
  expect(seen(ready, restarted(5)).exit).toBeUndefined();
  expect(seen({ ...ready, pod: { ...ready.pod, startedMs: START_MS + 21_000 } }, restarted(20)).exit).toBeUndefined();
});

test("OnFailure and a container's own rules say which exits are final", () => {
  const isFinal = (spec, code) => seen(starting, { spec, game: { state: ended(code) } }).exit !== undefined;
  expect([0, 1].map((code) => isFinal({ restartPolicy: "OnFailure" }, code))).toEqual([true, false]);
  const restartPolicyRules = [{ action: "Restart", exitCodes: { operator: "In", values: [42] } }];
  const ruled = { restartPolicy: "Always", containers: [{ name: "game", restartPolicy: "Never", restartPolicyRules }] };
  expect([1, 42].map((code) => isFinal(ruled, code))).toEqual([true, false]);
});

test("the crash of the sidecar, or of another container, is not the game's", () => {
  const containerStatuses = [
    { name: "logs", state: ended(1) },
    { name: "game", state: running(0) },
  ];
  const pod = { containerStatuses, initContainerStatuses: [{ name: SIDECAR_NAME, state: ended(137) }] };
  expect(seen(ready, pod)).toMatchObject({ exit: undefined, failure: undefined, startedMs: START_MS });
});

test("a pod fails only in phase Failed, and with its cause", () => {
  const evicted = { phase: "Failed", reason: "Evicted", message: "low on memory" };
  expect(seen(ready, evicted).failure).toEqual({ reason: "Evicted", message: "low on memory" });
  expect(seen(ready, { reason: "NodeLost" }).failure).toBeUndefined();
  const initContainerStatuses = [SIDECAR_NAME, "fetch"].map((name) => ({ name, state: ended(2) }));
  const failed = { phase: "Failed", initContainerStatuses };
  expect(seen(starting, failed).failure).toEqual({ reason: "InitFailed", message: "fetch exited with code 2" });
  const deleted = { ...failed, metadata: { deletionTimestamp: at(1) } };
  expect(seen(starting, deleted)).toMatchObject({ terminating: true, failure: undefined });
});

test("a pod that waits says what for", () => {
  const conditions = [{ type: "PodScheduled", status: "False", message: "no free ports" }];
  expect(seen(starting, { spec: { nodeName: undefined }, conditions }).unschedulable).toBe("no free ports");
  const waiting = (reason) =>
    whyCannotStart(podWith({ game: { state: { waiting: { reason, message: "no such tag" } } } }));
  expect(waiting("ErrImagePull")).toBe("game: ErrImagePull: no such tag");
  expect(waiting("PodInitializing")).toBeUndefined();
});

test("a pod is a server's by its logged UID, or until then by its owner", () => {
  const ownedBy = (uid) => podWith({ metadata: { uid: "other", ownerReferences: [{ uid, controller: true }] } });
  const linked = { ...ready, object: { uid: "object" } };
  expect([podWith({}), ownedBy("object")].map((pod) => isPodOf(linked, pod))).toEqual([true, false]);
  const candidates = [podWith({}), ownedBy("earlier"), ownedBy("object")];
  expect(candidates.map((pod) => isPodOf({ ...linked, pod: undefined }, pod))).toEqual([false, false, true]);
});

test("a slimmed node tells all that the whole one does", () => {
  const addresses = [{ type: "InternalIP", address: "192.0.2.1" }];
  const conditions = [
    { type: "DiskPressure", status: "True" },
    { type: "Ready", status: "Unknown" },
  ];
  const metadata = { name: "n", uid: "u", resourceVersion: "7", deletionTimestamp: at(0) };
  const node = { metadata, spec: { unschedulable: true }, status: { addresses, conditions, images: [{}] } };
  const expected = { name: "n", uid: "u", version: "7", addresses, ready: false, unschedulable: true, deleting: true };
  expect([nodeObservation(node), nodeObservation(slimNode(node))]).toEqual([expected, expected]);
});

test.each([
  ["karpenter.sh/disrupted", true],
  ["karpenter.sh/disruption", true],
  ["ToBeDeletedByClusterAutoscaler", true],
  ["DeletionCandidateOfClusterAutoscaler", false],
  ["agones.dev/agones-system", false],
])("the taint %s counts as a cordon: %s", (key, isCordon) => {
  const node = slimNode({ metadata: { name: "n", uid: "u", resourceVersion: "7" }, spec: { taints: [{ key }] } });
  expect(nodeObservation(node).unschedulable).toBe(isCordon);
});
