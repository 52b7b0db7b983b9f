// Which matches did Agones end for "Node migration occurred", and which of them would a policy have kept?
import { FLEET_LABEL } from "../../../shared/agones/names.ts";
import { holdsMatch } from "../../../shared/domain/game-server.ts";
import { type MigrationPolicy, migrationPolicy } from "../../../shared/domain/migration.ts";
import { isShadow } from "../../../shared/domain/shadow.ts";
import { UserError } from "../../../shared/support/errors.ts";
import { own } from "../../../shared/support/records.ts";
import type { Recording } from "./recording.ts";
import type { Casualty, Finding } from "./what-if/hindsight.ts";
import type { Overrides } from "./what-if/policies.ts";
import { rerun, type Scope } from "./what-if/what-if.ts";

const timeOf = (timeMs: number | undefined) => (timeMs === undefined ? undefined : new Date(timeMs).toISOString());

function entryOf({ server, timeMs, inferred }: Casualty, { outcome, why, trial }: Finding) {
  return {
    gameServer: server.name,
    namespace: server.namespace,
    uid: server.uid,
    fleet: own(server.labels, FLEET_LABEL) || undefined,
    node: server.placement?.nodeName,
    address: server.placement?.advertised.address,
    state: server.state,
    endedTime: timeOf(timeMs),
    /** Whether Agones's Event gave the reason, or the node's addresses did. */
    cause: inferred ? "inferred" : "event",
    outcome,
    why,
    evidence: trial && {
      lostTime: timeOf(trial.sinceMs),
      deadline: timeOf(trial.evidence.deadlineMs),
      backTime: timeOf(trial.backMs),
      verdictTime: timeOf(trial.verdict?.timeMs),
      seen: trial.evidence.seen,
      reads: trial.reads,
    },
  };
}

export type Report = Awaited<ReturnType<typeof reportOn>>;

export async function reportOn(recording: Recording, overrides: Overrides, scope: Scope = {}) {
  const { base: state } = recording;
  const startMs = state.position > 0 ? state.timeMs : undefined;
  const { hypotheses, position, endMs } = await rerun(recording, [overrides], scope.until);
  const [hypothesis] = hypotheses;
  if (!isShadow(state) || !hypothesis?.hindsight) {
    throw new UserError("this is not a shadow's record of Agones; `replay --set` tries a policy on any log");
  }
  const { hindsight } = hypothesis;
  const inScope = ({ namespace }: { namespace: string }) => !scope.namespace || namespace === scope.namespace;
  const casualties = [...hindsight.casualties.values()].filter(({ server }) => inScope(server));
  const migrated = casualties.filter(({ reason }) => reason === "NodeMigration");
  const matches = migrated
    .filter(({ server }) => holdsMatch(server))
    .map((casualty) => entryOf(casualty, hindsight.findingOn(casualty.server.uid)));
  const count = (outcome: Finding["outcome"]) => matches.filter((match) => match.outcome === outcome).length;
  return {
    policy: { ...migrationPolicy.of(state), ...overrides } as MigrationPolicy,
    matches,
    kept: count("kept"),
    endedToo: count("endedToo"),
    unknown: count("unknown"),
    idleServersEnded: migrated.length - matches.length,
    unexplainedMatches: casualties.filter(({ reason, server }) => reason === "Unexplained" && holdsMatch(server))
      .length,
    otherMatchesLost: hypothesis.differences().filter((one) => inScope(one) && one.match === "lost").length,
    startTime: timeOf(startMs),
    endTime: new Date(endMs).toISOString(),
    position,
  };
}
