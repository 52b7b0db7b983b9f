// Why Agones made a server Unhealthy. The object does not say; only a Kubernetes Event does, and that can be lost.
import type { EntityKey } from "../../../shared/domain/keys.ts";
import { emit, nothing, type Rule } from "../../../shared/domain/rule.ts";

export interface Cause {
  reason: string;
  message: string;
}

const MIGRATION: Cause = { reason: "NodeMigration", message: "Node migration occurred" };

const CAUSES: readonly Cause[] = [
  MIGRATION,
  { reason: "HealthCheckFailed", message: "Health check failure" },
  { reason: "PodIssue", message: "Issue with Gameserver pod" },
  { reason: "PodDeleted", message: "Pod is missing" },
  { reason: "PodIssue", message: "Pod has failed" },
];

/** Kubernetes puts words of its own before a message when it combines similar Events. */
export const causeIn = (text: string): Cause | undefined => CAUSES.find(({ message }) => text.endsWith(message));

export const isMigration = (cause: Cause | undefined): boolean => cause?.reason === MIGRATION.reason;

export const guessedCause = (lookedLikeMigration: boolean): Cause & { inferred: true } => ({
  ...(lookedLikeMigration
    ? { ...MIGRATION, message: `${MIGRATION.message}, it seems: no Event came, but its node lacked its address` }
    : { reason: "Unexplained", message: "Agones made it Unhealthy, and no Event said why" }),
  inferred: true,
});

/** For an Event that comes after the ending was logged. Of a deleted server, `after` is the commit that removed it. */
export const recordCause: Rule<{ key: EntityKey; uid: string; cause: Cause; after?: string }> = {
  name: "record-cause",
  version: 1,
  decide(state, { key: entity, uid, cause, after }) {
    const server = state.server(entity);
    const isOpen = server?.uid === uid ? server.ending?.inferred : state.versionOf(entity) === after;
    return isOpen ? emit({ type: "EndingExplained", entity, uid, ...cause }) : nothing;
  },
};
