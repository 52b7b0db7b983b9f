// A fleet's rollout as users see it: its phase, its revisions with their servers and matches, and the verdict.
import { CHANGE_CAUSE_ANNOTATION } from "../agones/names.ts";
import type { GameServerTemplate } from "../agones/specs.ts";
import { getOwn } from "../support/records.ts";
import { assessCanary, canaryPolicyOf, withRunning } from "./canary-odds.ts";
import { describeTime } from "./describe.ts";
import type { Fleet, GameServerSet, MatchCounts, Revision } from "./entities.ts";
import { progressOf } from "./fleet-conditions.ts";
import {
  cappedReplicas,
  type FleetInventory,
  hasRevisionForTemplate,
  inventoryOf,
  liveSetsOf,
  setForTemplate,
} from "./fleet-inventory.ts";
import { serverCountsOf } from "./fleet-status.ts";
import { MATCH_LEVEL } from "./format.ts";
import { currentRevisionOf, splitOf, stableRevisionOf } from "./rollout.ts";
import type { StateView } from "./state.ts";

export interface RevisionStatus {
  revision: number;
  since: string;
  changeCause?: string;
  /** What each of the template's containers runs: its image, or else its command's program. */
  images: string[];
  /** `stable` is the revision that the current one is compared with, and falls back on. */
  role: "current" | "stable" | "old";
  /** Its share of new matches, in percent. It is absent during a rolling update, which holds to no share. */
  percent?: number;
  set?: string;
  ready: number;
  allocated: number;
  /** The matches that the canary counted on it, up to the verdict. */
  matches?: MatchCounts & { running: number };
}

export interface RolloutStatus {
  phase: "Complete" | "Progressing" | "Failed";
  /** As in the fleet's `Progressing` condition. */
  reason: string;
  message: string;
  paused: boolean;
  /** Oldest first. It is empty on a log whose format level is too low. */
  revisions: RevisionStatus[];
  canary?: {
    since: string;
    oddsOfWorse: number;
    oddsOfSame: number;
    verdict?: { is: "Promoted" | "RolledBack"; time: string; reason: string; message: string };
  };
}

/**
 * A busy fleet always has servers that are starting, so it may never be wholly Ready. Its rollout is complete once no
 * old server is idle, and as many new ones as it wants idle have been Ready.
 */
function hasReplacedOldServers(state: StateView, fleet: Fleet, inventory: FleetInventory): boolean {
  const { active, held, stale, cordoned } = inventory;
  if (!active || splitOf(fleet) || stale.ready + stale.notReady > cordoned.length) return false;
  const counts = serverCountsOf(state, active);
  return counts.ready + counts.held >= cappedReplicas(fleet.desiredReplicas) - held;
}

function phaseOf(state: StateView, fleet: Fleet): Pick<RolloutStatus, "phase" | "reason" | "message"> {
  if (state.level >= MATCH_LEVEL && !hasRevisionForTemplate(fleet)) {
    return { phase: "Progressing", reason: "RollingOut", message: "the fleet service has yet to begin the rollout" };
  }
  const inventory = inventoryOf(state, fleet);
  const { phase, reason, message } = progressOf(state, fleet, inventory);
  if (phase === "stuck") return { phase: "Failed", reason, message };
  const isComplete = hasReplacedOldServers(state, fleet, inventory);
  return isComplete ? { phase: "Complete", reason: "Complete", message } : { phase: "Progressing", reason, message };
}

const imagesOf = ({ spec }: GameServerTemplate): string[] =>
  spec.template.spec.containers.map(({ image, command }) => image || (command?.[0] ?? ""));

function revisionStatus(state: StateView, fleet: Fleet, revision: Revision, sets: GameServerSet[]): RevisionStatus {
  const changeCause = getOwn(revision.annotations, CHANGE_CAUSE_ANNOTATION);
  const set = setForTemplate(sets, revision.template);
  const { ready = 0, allocated = 0 } = set ? serverCountsOf(state, set) : {};
  const status: RevisionStatus = {
    revision: revision.number,
    since: describeTime(revision.sinceMs),
    ...(changeCause && { changeCause }),
    images: imagesOf(revision.template),
    role: "old",
    ...(set && { set: set.name }),
    ready,
    allocated,
  };
  const isCurrent = revision === currentRevisionOf(fleet);
  if (!isCurrent && revision !== stableRevisionOf(fleet)) return status;
  status.role = isCurrent ? "current" : "stable";
  const split = splitOf(fleet);
  if (split) status.percent = isCurrent ? split.percent : 100 - split.percent;
  const counts = fleet.rollout?.canary?.[isCurrent ? "canary" : "stable"];
  if (counts) status.matches = withRunning(counts);
  return status;
}

function canaryStatus(state: StateView, { rollout }: Fleet): RolloutStatus["canary"] {
  if (!rollout?.canary) return undefined;
  const { sinceMs, verdict } = rollout.canary;
  const { oddsOfWorse, oddsOfSame } = assessCanary(rollout.canary, canaryPolicyOf(state), state.timeMs);
  const status = { since: describeTime(sinceMs), oddsOfWorse, oddsOfSame };
  if (!verdict) return status;
  const { is, timeMs, reason, message } = verdict;
  return {
    ...status,
    verdict: { is: is === "promoted" ? "Promoted" : "RolledBack", time: describeTime(timeMs), reason, message },
  };
}

export function rolloutStatusOf(state: StateView, fleet: Fleet): RolloutStatus {
  const sets = liveSetsOf(state, fleet);
  const canary = canaryStatus(state, fleet);
  return {
    ...phaseOf(state, fleet),
    paused: fleet.rollout?.paused !== undefined,
    revisions: (fleet.rollout?.revisions ?? []).map((revision) => revisionStatus(state, fleet, revision, sets)),
    ...(canary && { canary }),
  };
}
