import type { GameServer, Pod } from "../../../shared/domain/entities.ts";
import type { Event } from "../../../shared/domain/events.ts";
import { holdsMatch } from "../../../shared/domain/game-server.ts";

function describeExit({ exitCode, signal, message }: NonNullable<Pod["exit"]>): string {
  const how = signal ? `was killed by ${signal} (exit code ${exitCode})` : `exited with code ${exitCode}`;
  return `the game ${how}${message ? `: ${message}` : ""}`;
}

/** What the runtime's facts mean for a live server, if they mean its end. */
export function podVerdict(server: GameServer): Event | undefined {
  const { key: entity, pod, podRefusal } = server;
  const unhealthy = (reason: string, message: string): Event => ({ type: "MarkedUnhealthy", entity, reason, message });
  if (!pod) {
    return podRefusal === undefined
      ? undefined
      : { type: "MarkedError", entity, reason: "PodRefused", message: podRefusal };
  }
  if (pod.failure) return unhealthy("PodFailed", `the pod failed (${pod.failure.reason}): ${pod.failure.message}`);
  // A pod that is being deleted still has its grace period, and a match may use all of it.
  if (pod.terminating && (pod.exit || !holdsMatch(server))) return unhealthy("PodDeleted", "the pod was deleted");
  if (pod.exit?.exitCode === 0) {
    return { type: "ShutdownRequested", entity, reason: "GameFinished", message: describeExit(pod.exit) };
  }
  if (pod.exit) return unhealthy("GameCrashed", describeExit(pod.exit));
  return pod.gone ? unhealthy("PodDeleted", "the pod is gone") : undefined;
}
