// Which matches did Agones end for "Node migration occurred", and which of them would a policy have kept?
import { FLEET_LABEL } from "../../../shared/agones/names.ts";
import { holdsMatch } from "../../../shared/domain/game-server.ts";
import { isInMatch } from "../../../shared/domain/matches.ts";
import { type MigrationPolicy, migrationPolicy } from "../../../shared/domain/migration.ts";
import { isShadow } from "../../../shared/domain/takeover.ts";
import { UserError } from "../../../shared/support/errors.ts";
import { getOwn } from "../../../shared/support/records.ts";
import type { Recording } from "./recording.ts";
import type { Overrides } from "./what-if/policies.ts";
import type { AgonesEnding, Assessment } from "./what-if/shadow-evidence.ts";
import { type ReplayScope, runReplays } from "./what-if/what-if.ts";

const timeOf = (timeMs: number | undefined) => (timeMs === undefined ? undefined : new Date(timeMs).toISOString());

function matchEntry({ server, timeMs, inferred }: AgonesEnding, { outcome, why, suspicion }: Assessment) {
  return {
    gameServer: server.name,
    namespace: server.namespace,
    uid: server.uid,
    fleet: getOwn(server.labels, FLEET_LABEL) || undefined,
    node: server.placement?.nodeName,
    address: server.placement?.advertised.address,
    state: server.state,
    endedTime: timeOf(timeMs),
    /** Whether Agones's Event gave the reason, or the node's addresses did. */
    cause: inferred ? "inferred" : "event",
    outcome,
    why,
    evidence: suspicion && {
      lostTime: timeOf(suspicion.sinceMs),
      deadline: timeOf(suspicion.evidence.deadlineMs),
      backTime: timeOf(suspicion.backMs),
      verdictTime: timeOf(suspicion.verdict?.timeMs),
      seen: suspicion.evidence.seen,
      reads: suspicion.reads,
    },
  };
}

export type ShadowReport = Awaited<ReturnType<typeof reportOn>>;

export async function reportOn(recording: Recording, overrides: Overrides, scope: ReplayScope = {}) {
  const { base: state } = recording;
  const startMs = state.position > 0 ? state.timeMs : undefined;
  const { replays, position, endMs } = await runReplays(recording, [overrides], scope.until);
  const [replay] = replays;
  if (!isShadow(state) || !replay?.shadowEvidence) {
    throw new UserError("this is not a shadow's record of Agones; `replay --set` tries a policy on any log");
  }
  const { shadowEvidence } = replay;
  const inScope = ({ namespace }: { namespace: string }) => !scope.namespace || namespace === scope.namespace;
  const endings = [...shadowEvidence.endings.values()].filter(({ server }) => inScope(server));
  const migrationEndings = endings.filter(({ reason }) => reason === "NodeMigration");
  const matches = migrationEndings
    .filter(({ server }) => holdsMatch(server))
    .map((ending) => matchEntry(ending, shadowEvidence.assess(ending.server.uid)));
  const unexplained = endings.filter(({ reason, server }) => reason === "Unexplained" && isInMatch(server));
  const lostInReplay = replay.differences().filter((difference) => inScope(difference) && difference.match === "lost");
  const count = (outcome: Assessment["outcome"]) => matches.filter((match) => match.outcome === outcome).length;
  return {
    policy: { ...migrationPolicy.of(state), ...overrides } as MigrationPolicy,
    matches,
    kept: count("kept"),
    endedToo: count("endedToo"),
    unknown: count("unknown"),
    idleServersEnded: migrationEndings.length - matches.length,
    unexplainedMatches: unexplained.length,
    otherMatchesLost: lostInReplay.length,
    startTime: timeOf(startMs),
    endTime: new Date(endMs).toISOString(),
    position,
  };
}
