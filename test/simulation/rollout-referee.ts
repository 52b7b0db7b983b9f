// Checks what is promised of matches and rollouts, one commit at a time. It works each fact out from the events alone.
import { isDeepStrictEqual } from "node:util";

const ROLLOUT_RULES = ["fleet", "canary", "control-rollout"];

const isInMatch = (server) => server?.state === "Allocated" && server.deletionMs === undefined;
const manifestOf = ({ spec, labels, annotations, generation }) => ({ spec, labels, annotations, generation });

export class RolloutReferee {
  faults = [];
  /** The build of the fleet's current revision, while that is rolled back. */
  #rejectedBuild = undefined;

  /** `format` is that of the commit's record. */
  judge({ commit, changes }, format) {
    this.#checkMatchEndings(commit, changes, format);
    for (const change of changes) this.#checkVerdict(change);
  }

  #checkMatchEndings({ rule }, changes, format) {
    const ended = changes.filter(({ before, after }) => isInMatch(before) && !isInMatch(after));
    const logged = changes.filter(({ event }) => event.type === "MatchEnded").map(({ event }) => event);
    for (const { event: cause, before } of ended) {
      if (ROLLOUT_RULES.includes(rule)) this.faults.push(`the rule ${rule} ended the match on ${before.key}`);
      const count = logged.filter(({ uid }) => uid === before.uid).length;
      if (count !== (format > 1 ? 1 : 0)) this.faults.push(`the match on ${cause.entity} has ${count} MatchEnded`);
    }
    for (const { entity, uid } of logged) {
      if (!ended.some(({ before }) => before.uid === uid)) this.faults.push(`MatchEnded of ${entity} has no cause`);
    }
  }

  #checkVerdict({ event, before, after }) {
    const { type, entity } = event;
    if (type === "GameServerCreated" && this.#rejectedBuild && after?.labels.build === this.#rejectedBuild) {
      this.faults.push(`${entity} was made from a revision that is rolled back`);
    }
    if (!type.startsWith("Canary") && type !== "RolloutStarted") return;
    if (!isDeepStrictEqual(manifestOf(before), manifestOf(after))) this.faults.push(`${type} changed the manifest`);
    const revision =
      type === "CanaryRolledBack" && after.rollout.revisions.find(({ number }) => number === event.revision);
    this.#rejectedBuild = revision ? revision.template.metadata.labels.build : undefined;
  }
}
