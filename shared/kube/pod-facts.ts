// What a Pod's status says about its game. A crash of the sidecar is not held against the game.

import { SIDECAR_NAME } from "../agones/names.ts";
import type { GameServer, Pod } from "../domain/entities.ts";
import { OUTPUT_MARK } from "../domain/game-output.ts";
import { isBeforeReady } from "../domain/game-server.ts";
import type { PodObservation } from "../domain/observe.ts";
import { type ContainerStatus, hasAgonesSidecar, type KubePod, type Termination } from "./kube-pod.ts";

const MAX_MESSAGE_LENGTH = 1_024;
const ORDINARY_EXIT_REASONS = ["Completed", "Error"];
const ORDINARY_WAITING_REASONS = ["ContainerCreating", "PodInitializing"];

/** Makes one short, printable line. A game writes its own termination message, and people read it in terminals. */
export function oneLine(text: string): string {
  const printable = text.replace(/[\p{Cc}\p{Cf}\s]+/gu, " ").trim();
  return [...printable].slice(0, MAX_MESSAGE_LENGTH).join("");
}

const timeOf = (timestamp: string | null | undefined): number | undefined => {
  const timeMs = Date.parse(timestamp ?? "");
  return timeMs > 0 ? timeMs : undefined;
};

const hasFinished = ({ status }: KubePod): boolean => status?.phase === "Failed" || status?.phase === "Succeeded";

function willRestart(pod: KubePod, name: string, { exitCode }: Termination): boolean {
  if (hasFinished(pod) || pod.metadata.deletionTimestamp) return false;
  const container = pod.spec?.containers?.find((candidate) => candidate.name === name);
  const matchesRestartRule = container?.restartPolicyRules?.some(({ exitCodes }) => {
    const isListed = (exitCodes?.values ?? []).includes(exitCode);
    return exitCodes?.operator === "In" ? isListed : !isListed;
  });
  const policy = container?.restartPolicy ?? pod.spec?.restartPolicy;
  return matchesRestartRule || policy === "Always" || (policy === "OnFailure" && exitCode !== 0);
}

/**
 * Whether a run that Kubernetes restarts in place took the server's state with it. A status can arrive after the next
 * run has called Ready, so the run must have ended in the present state, and no later run may be logged.
 */
const endedWhileServing = (server: GameServer, { startedAt, finishedAt }: Termination): boolean =>
  !isBeforeReady(server) &&
  (timeOf(finishedAt) ?? 0) >= server.stateSinceMs &&
  (timeOf(startedAt) ?? 0) >= (server.pod?.startedMs ?? 0);

function exitOf(server: GameServer, pod: KubePod, { name, state, lastState }: ContainerStatus): Pod["exit"] {
  const run = state?.terminated ?? lastState?.terminated;
  if (!run) return undefined;
  const isFinal = state?.terminated && !willRestart(pod, name, run);
  if (!isFinal && !endedWhileServing(server, run)) return undefined;
  const reason = ORDINARY_EXIT_REASONS.includes(run.reason ?? "") ? undefined : run.reason;
  const message = oneLine([reason, run.message && OUTPUT_MARK + run.message].filter(Boolean).join("; "));
  return { exitCode: run.exitCode, ...(message && { message }) };
}

function failureOf(pod: KubePod, gameExited: boolean): Pod["failure"] {
  const { phase, reason, message = "", initContainerStatuses = [] } = pod.status ?? {};
  if (!hasFinished(pod)) return undefined;
  if (reason && phase === "Failed") return { reason, message: oneLine(message) };
  if (gameExited || pod.metadata.deletionTimestamp) return undefined;
  const failed = initContainerStatuses.find(({ name, state }) => name !== SIDECAR_NAME && state?.terminated?.exitCode);
  if (!failed) return { reason: String(phase), message: "it ended without a result from the game's container" };
  return { reason: "InitFailed", message: `${failed.name} exited with code ${failed.state?.terminated?.exitCode}` };
}

export function podObservation(server: GameServer, pod: KubePod): PodObservation {
  const { metadata, spec, status } = pod;
  const game = status?.containerStatuses?.find(({ name }) => name === server.spec.container);
  const exit = game && exitOf(server, pod, game);
  const unscheduled = status?.conditions?.find(({ type, status }) => type === "PodScheduled" && status === "False");
  return {
    uid: metadata.uid,
    version: metadata.resourceVersion,
    nodeName: spec?.nodeName || undefined,
    ips: status?.podIPs?.map(({ ip }) => ip),
    unschedulable: unscheduled && oneLine(unscheduled.message ?? unscheduled.reason ?? ""),
    startedMs: timeOf((game?.state?.running ?? game?.state?.terminated)?.startedAt),
    exit,
    failure: failureOf(pod, exit !== undefined),
    ...(hasAgonesSidecar(pod) && { agonesSidecar: true }),
    ...(metadata.deletionTimestamp && { terminating: true }),
  };
}

/** Why a container is not starting, such as an image that cannot be pulled. The kubelet keeps trying. */
export function whyCannotStart({ status }: KubePod): string | undefined {
  for (const { name, state } of [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])]) {
    const { reason, message = "" } = state?.waiting ?? {};
    if (reason && !ORDINARY_WAITING_REASONS.includes(reason)) return oneLine(`${name}: ${reason}: ${message}`);
  }
  return undefined;
}
