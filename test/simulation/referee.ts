// Checks the promises against what clients were told and what was really there.
import { current } from "./releases.ts";
import { RolloutReferee } from "./rollout-referee.ts";

const { changesOf, decodeRecord, foldRecord, holdsMatch, isLeaving, MAX_CLOCK_SKEW_MS, State, splitOf } = current;
/** What docs/design/architecture.md promises of an unknown outcome. */
const COUNTS_WITHIN_MS = 20_000;

export class Referee {
  state;
  records = [];
  faults = [];
  #simulation;
  #calls = new Set();
  #rollouts = new RolloutReferee();

  constructor(simulation) {
    this.#simulation = simulation;
    this.state = new State("memory");
    void this.#follow();
  }

  async #follow() {
    const { log, count } = this.#simulation;
    for await (const stored of log.follow(1, new AbortController().signal)) {
      const record = decodeRecord(stored);
      this.records.push(record);
      const folded = foldRecord(this.state, record);
      if (record.expired) count("expired record");
      for (const { counted } of folded.commits) if (!counted) count("void commit");
      if (record.format > 1 && folded.commits.some(({ counted }) => counted)) this.#checkTime(record);
      for (const change of changesOf(folded)) this.#judge(change);
      for (const commit of folded.commits) this.#rollouts.judge(commit, record.format);
    }
  }

  #checkTime({ position, commits }) {
    const nowMs = this.#simulation.clock.now();
    if (nowMs - commits[0].now > COUNTS_WITHIN_MS)
      this.faults.push(`record ${position} counted long after its decision`);
    if (Math.abs(this.state.timeMs - nowMs) > 60_000) this.faults.push(`record ${position} left the log's time wrong`);
  }

  #judge({ event, before, after }) {
    this.#simulation.count(event.type);
    if (event.reason === "Evidence") this.#simulation.count(`${event.type} on evidence`);
    if (event.type === "RolloutStarted" && event.canaryPercent !== undefined) this.#simulation.count("canary");
    if (event.type === "ReservationExpired") {
      const earlyMs = before.reservedUntilMs - this.#simulation.clock.now();
      if (earlyMs > 2 * MAX_CLOCK_SKEW_MS && !this.#simulation.olderClockJumped)
        this.faults.push(`the reservation of ${event.entity} ended early`);
      return;
    }
    if (event.call) {
      const call = `${after.uid} ${event.call.number} ${event.type}`;
      if (this.#calls.has(call)) this.faults.push(`a call of ${event.entity} was applied twice`);
      this.#calls.add(call);
    }
    if (event.type === "GameServerCreated") this.#checkSize(event.entity);
    const game = this.#simulation.cloud.games.get(before?.uid);
    const endsMatch = game && holdsMatch(before) && !(after && holdsMatch(after)) && !event.call;
    if (endsMatch && game.running && !this.#hasMigrated(before))
      this.faults.push(`${event.type} ended the match on ${event.entity} on weak evidence`);
  }

  #checkSize(key) {
    const servers = [...this.state.all("gs")].filter((server) => !isLeaving(server));
    const fleet = this.state.fleet("fleet/default/arena");
    // A split fleet whose surge is used up may take one more, to replace a server.
    const surge = fleet.spec.strategy.rollingUpdate.maxSurge + (splitOf(fleet) ? 1 : 0);
    const most = Math.max(fleet.desiredReplicas, servers.filter(holdsMatch).length) + surge;
    if (servers.length > most) this.faults.push(`${key} is server ${servers.length} of at most ${most}`);
  }

  /** Its node has another UID, or lacked its address at two times a whole grace apart, less what clocks may differ. */
  #hasMigrated({ placement, suspicion }) {
    const { cloud, policy, clock } = this.#simulation;
    const states = cloud.history.filter(({ node }) => node.name === placement.nodeName);
    if (states.at(-1).node.uid !== placement.nodeUid) return true;
    const lacking = states.flatMap(({ node, sinceMs }, index) =>
      node.addresses.some(({ address }) => address === placement.advertised.address)
        ? []
        : [[sinceMs, states[index + 1]?.sinceMs ?? clock.now()]],
    );
    const graceMs = policy.graceSeconds * 1000 - 2 * MAX_CLOCK_SKEW_MS;
    return !suspicion && lacking.length > 0 && lacking.at(-1)[1] - lacking[0][0] >= graceMs;
  }

  /** A matchmaker has been told that `match` may use the server. */
  handedOut(game, match) {
    if (game.match !== undefined)
      this.faults.push(`${game.server.key} was handed out twice: to matches ${game.match} and ${match}`);
    const isLogged = this.records.some(({ commits }) =>
      commits.some(({ events }) => events[0].labels?.match === String(match)),
    );
    if (!isLogged) this.faults.push(`the acknowledged allocation of match ${match} is not in the log`);
  }

  check() {
    for (const game of this.#simulation.cloud.games.values()) {
      const server = game.acknowledged > 0 && this.state.server(game.server.key);
      if (server && !(Number(server.labels["agones.dev/sdk-match"]) >= game.acknowledged)) {
        this.faults.push(`${server.key} lost an acknowledged label`);
      }
    }
    const fault = this.faults[0] ?? this.#rollouts.faults[0];
    if (fault) throw new Error(fault);
  }
}
