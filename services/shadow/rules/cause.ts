// Why Agones made a server Unhealthy. The object does not say; only a Kubernetes Event does, and that can be lost.

import { emit, nothing, type Rule } from "../../../shared/domain/rule.ts";
import type { ObjectReference } from "./objects.ts";

export interface UnhealthyCause {
  reason: string;
  message: string;
}

const MIGRATION: UnhealthyCause = { reason: "NodeMigration", message: "Node migration occurred" };

const CAUSES: readonly UnhealthyCause[] = [
  MIGRATION,
  { reason: "HealthCheckFailed", message: "Health check failure" },
  { reason: "PodIssue", message: "Issue with Gameserver pod" },
  { reason: "PodDeleted", message: "Pod is missing" },
  { reason: "PodIssue", message: "Pod has failed" },
];

/** Kubernetes puts words of its own before a message when it combines similar Events. */
export const causeIn = (text: string): UnhealthyCause | undefined =>
  CAUSES.find(({ message }) => text.endsWith(message));

export const isMigration = (cause: UnhealthyCause | undefined): boolean => cause?.reason === MIGRATION.reason;

/** The cause to log while no Event has come. `recordCause` replaces it if one does. */
export function guessedCause(lookedLikeMigration: boolean): UnhealthyCause & { inferred: true } {
  if (!lookedLikeMigration) {
    return { reason: "Unexplained", message: "Agones made it Unhealthy, and no Event said why", inferred: true };
  }
  const message = `${MIGRATION.message}, it seems: no Event came, but its node lacked its address`;
  return { reason: MIGRATION.reason, message, inferred: true };
}

/** Logs a cause whose Event came after the ending. For a deleted server, `after` is the commit that removed it. */
export const recordCause: Rule<ObjectReference & { cause: UnhealthyCause; after?: string }> = {
  name: "record-cause",
  version: 1,
  decide(state, { key: entity, uid, cause, after }) {
    const server = state.server(entity);
    const isUnexplained = server?.uid === uid ? server.ending?.inferred : state.versionOf(entity) === after;
    return isUnexplained ? emit({ type: "EndingExplained", entity, uid, ...cause }) : nothing;
  },
};
