import type { Suspicion } from "../../../shared/domain/entities.ts";
import type { Event } from "../../../shared/domain/events.ts";
import { holdsMatch } from "../../../shared/domain/game-server.ts";
import { BRAKE_KEY } from "../../../shared/domain/keys.ts";
import { mismatches, readableFromMs } from "../../../shared/domain/migration.ts";
import { brakeIsDue } from "./brake.ts";
import { type Case, deadlineOf, describeMismatch, evidenceOf, graceSeconds } from "./case.ts";
import { confirm } from "./verdict.ts";

/** An older read says nothing of the present: the address may have returned while the runtime was away. */
export const READ_IS_FRESH_MS = 15_000;

export function suspect(matter: Case, kind: Suspicion["kind"]): Event {
  const { server, node, now } = matter;
  return {
    type: "MigrationSuspected",
    entity: server.key,
    kind,
    message: describeMismatch(matter, kind),
    evidence: evidenceOf(matter, 1, deadlineOf(matter, kind, now)),
    sinceMs: now,
    observation: node.observations,
  };
}

export function clear(matter: Case, suspicion: Suspicion): Event {
  const { type, address } = matter.placement.advertised;
  return {
    type: "MigrationCleared",
    entity: matter.server.key,
    reason: "AddressBack",
    message: `${type} ${address} came back to node ${matter.node.name}`,
    evidence: evidenceOf(matter, 0, suspicion.deadlineMs),
  };
}

/** The address came back and went again before this service looked. */
export const flapped = ({ node, placement }: Case, suspicion: Suspicion): boolean =>
  node.lost.some(
    ({ address, observation }) => address === placement.advertised.address && observation > suspicion.observation,
  );

function isProven(matter: Case, suspicion: Suspicion): boolean {
  const { node, policy, now } = matter;
  // Agones's rule: the observation that raised the suspicion is all that was asked for.
  if (policy.confirmations === 1 && suspicion.deadlineMs === suspicion.sinceMs) {
    if (now - suspicion.sinceMs <= READ_IS_FRESH_MS) return true;
  }
  if (mismatches(node, suspicion) < policy.confirmations || node.readMs === undefined) return false;
  return node.readMs >= readableFromMs(suspicion) && now - node.readMs <= READ_IS_FRESH_MS;
}

/** The brake holds from the moment that it is due, not only once it is logged. */
const isBraked = ({ state, server, policy }: Case): boolean =>
  holdsMatch(server) && (state.get("brake", BRAKE_KEY)?.engaged || brakeIsDue(state, policy));

/** Carries an open suspicion on. No timer is involved: only a logged observation can confirm it. */
export function pursue(matter: Case, suspicion: Suspicion, kind: Suspicion["kind"]): Event[] {
  const { server, node, now } = matter;
  const deadlineMs = deadlineOf(matter, kind, suspicion.sinceMs);
  const count = mismatches(node, suspicion);
  const mismatch = describeMismatch(matter, kind);
  const evidence = evidenceOf(matter, count, deadlineMs);
  if (deadlineMs !== suspicion.deadlineMs || kind !== suspicion.kind) {
    const grace = graceSeconds(matter, kind);
    const why =
      deadlineMs > suspicion.sinceMs + Math.round(grace * 1000)
        ? "the brake has just been released"
        : `a ${server.state} server on a ${node.ready ? "Ready" : "NotReady"} node gets ${grace} s`;
    const message = `${mismatch}; ${why}`;
    return [{ type: "MigrationDeadlineMoved", entity: server.key, kind, message, evidence, revisedMs: now }];
  }
  if (!isProven(matter, suspicion) || isBraked(matter)) return [];
  const seconds = Math.round((now - suspicion.sinceMs) / 1000);
  const message = `${mismatch}, for ${seconds} s and in ${count} ${count === 1 ? "observation" : "observations"}`;
  return confirm(matter, kind === "missing" ? "AddressMissing" : "AddressChanged", message, evidence);
}
