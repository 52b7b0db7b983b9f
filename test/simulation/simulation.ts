// The real rules and commit protocol, on the in-memory log and a virtual clock. A seed decides everything.

import { sleep } from "../../shared/support/clock.ts";
import { Random } from "../../shared/support/random.ts";
import { sameValue } from "../../shared/support/records.ts";
import { MemoryLog } from "../support/memory-log.ts";
import { fleetSpec, givenEvents, START_MS, templateSpec } from "../support/world.ts";
import { Cloud } from "./cloud.ts";
import { FAULTS } from "./faults.ts";
import { BAD_BUILDS } from "./game.ts";
import { Process } from "./process.ts";
import { Referee } from "./referee.ts";
import { current, previous } from "./releases.ts";
import { VirtualClock } from "./virtual-clock.ts";

const { dryRun, fleetConditions, NEWEST_LEVEL, State, verifyRecording } = current;

const STORM_MS = 60_000;
/** The last rollout of the storm is left alone for this long, which outlasts every fault. */
const LULL_MS = 45_000;
/** Long enough for the longest pause after a bad build. */
const CALM_MS = 375_000;
/** Long enough for a scale-down, the next sync, and the quiet that ends a run. */
const SETTLE_MS = 60_000;
/** A minute has few matches, so a verdict must take far less evidence than it does by default. */
const CANARY_POLICY = {
  rollbackOdds: 2,
  minLostMatches: 1,
  promotionOdds: 2,
  marginPercent: 60,
  longestMatchSeconds: 10,
};
const BUILDS = ["1", "2", "3", ...Object.values(BAD_BUILDS)];
const FLEET = "fleet/default/arena";
const ANY_READY = {
  namespace: "default",
  scheduling: "Packed",
  selectors: [{ state: "Ready", matchLabels: {}, matchExpressions: [] }],
};

const byKey = (state) => Object.fromEntries(Array.from(state.entities(), (entity) => [entity.key, entity]));

export class Simulation {
  clock = new VirtualClock(START_MS);
  streamSkewMs = 0;
  hasJumped = false;
  log = new MemoryLog({ now: () => this.clock.now() + this.streamSkewMs });
  /** When each record was really stored, by position. */
  storedMs = [];
  policy = { graceSeconds: 30, allocatedGraceSeconds: 45, confirmations: 3, brakePercent: 100 };
  processes = [];
  /** The previous release ends a reservation early or late when its own clock jumps, so those are not judged then. */
  olderClockJumped = false;
  /** How often each fault and each type of event came up. */
  counts = {};
  #random;
  #storming = true;
  #isUpgraded;
  #annotations = {};

  constructor(seed) {
    this.#random = new Random(String(seed));
    // Half of the logs are begun by the previous release.
    this.#isUpgraded = this.chance(0.5) || !previous;
    this.cloud = new Cloud(this, 3);
    this.referee = new Referee(this);
  }

  below = (limit) => this.#random.below(limit);
  chance = (share) => share > 0 && this.below(1_000) < share * 1_000;
  pick = (items) => items[this.below(Math.max(1, items.length))];
  count = (what) => {
    this.counts[what] = (this.counts[what] ?? 0) + 1;
    return this.counts[what];
  };

  append = (id, data) => {
    const appended = this.log.append(id, data);
    return appended.then((position) => {
      this.storedMs[position] ??= this.clock.now();
      return position;
    });
  };

  #services = {
    lifecycle: (context, { logPolicy, lifecyclePolicy, runControllers, lifecycle }) =>
      logPolicy(context, lifecyclePolicy, { portRanges: { default: [7000, 7100] } }).then(() =>
        runControllers(context, [lifecycle]),
      ),
    migration: (context, { logPolicy, migrationPolicy, runControllers, migrationControllers }) =>
      logPolicy(context, migrationPolicy, this.policy).then(() => runControllers(context, migrationControllers)),
    async fleet(context, release) {
      const { logPolicy, canaryPolicy, runControllers, fleetController, setController, canaryController } = release;
      // The previous release has no canaries.
      if (canaryPolicy) await logPolicy(context, canaryPolicy, CANARY_POLICY);
      return runControllers(context, [fleetController, setController, canaryController].filter(Boolean));
    },
    autoscaler: (context, { startAutoscaler }) => startAutoscaler(context),
    runtime: (context, release) => this.cloud.startRuntime(context, release),
    allocator: (context, { DemandReporter }) => {
      // The previous release does not count missed requests.
      context.demand = DemandReporter && new DemandReporter(context, `a${this.count("demand reporter")}`);
    },
    "sdk-gateway"() {},
  };

  get mayRollBack() {
    return !this.#isUpgraded && !this.hasJumped;
  }

  spawn(name, release = this.mayRollBack ? this.pick([current, previous]) : current) {
    const instance = `p${this.count("process")}`;
    const process = new Process(this, { name, release, instance }, this.#services[name]);
    this.processes.push(process);
    return process;
  }

  kill(process) {
    process.alive = false;
    this.processes = this.processes.filter(({ alive }) => alive);
  }

  replace(process, release) {
    this.count(release === current ? "upgraded service" : "service rolled back");
    this.kill(process);
    return this.spawn(process.name, release);
  }

  /** Replaces the older services, and raises the format level a while later. */
  async finishUpgrade() {
    if (this.#isUpgraded) return;
    this.#isUpgraded = true;
    for (const process of this.processes) if (process.release !== current) this.replace(process, current);
    await sleep(this.clock, this.below(20_000));
    await this.#commitAsUser(current.raiseFormat, NEWEST_LEVEL);
    this.count("raised level");
  }

  /** A client's call to any process of a service. Resolves with nothing if it fails or no answer comes. */
  ask(name, ruleName, input, onAnswer = (_process, _outcome) => {}) {
    const process = this.pick(this.processes.filter((each) => each.name === name && each.started));
    const answer = process?.context.writer.commit(process.release[ruleName], input).catch(() => undefined);
    void answer?.then((outcome) => outcome && onAnswer(process, outcome));
    return Promise.race([answer, sleep(this.clock, 12_000)]);
  }

  #commitAsUser(rule, input) {
    return this.#user.context.writer.commit(rule, input, { timeoutMs: CALM_MS });
  }

  async #matchmake() {
    const match = this.count("request");
    const input = { ...ANY_READY, labels: { match: String(match) } };
    const call = { key: match % 2 ? `key/default/${match}` : undefined, waitUntilMs: 0 };
    const outcome = await this.ask("allocator", "allocate", input, ({ context: { demand } }, { result }) => {
      if (result.is !== "noCapacity") return;
      demand?.missed(call, input);
      demand?.ended(call, "refused");
    });
    if (outcome?.result.is !== "allocated") return;
    const { uid, allocations } = outcome.changes[0].after;
    const game = this.cloud.games.get(uid);
    this.referee.handedOut(game, match);
    await game.play(match, allocations);
  }

  #apply(build) {
    const template = { metadata: { labels: { build }, annotations: {} }, spec: templateSpec() };
    const strategy = { type: "RollingUpdate", rollingUpdate: { maxSurge: 2, maxUnavailable: 1 } };
    const spec = fleetSpec(3 + this.below(6), { template, strategy });
    const metadata = { labels: {}, annotations: this.#annotations };
    return this.#commitAsUser(givenEvents, [{ type: "FleetApplied", entity: FLEET, uid: "arena", metadata, spec }]);
  }

  #control(action) {
    return this.#commitAsUser(current.controlRollout, { fleet: FLEET, action });
  }

  #autoscale() {
    const [bufferSize, annotations] = this.pick([
      [2, {}],
      [0, {}],
      [1, { "matchyard.dev/availability-target": "99%" }],
    ]);
    const spec = {
      fleetName: "arena",
      sync: { type: "FixedInterval", fixedInterval: { seconds: 20 } },
      policy: { type: "Buffer", buffer: { bufferSize, minReplicas: 2, maxReplicas: 8 } },
    };
    const metadata = { labels: {}, annotations };
    return this.#commitAsUser(givenEvents, [
      { type: "AutoscalerApplied", entity: "fas/default/arena", uid: "buffer", metadata, spec },
    ]);
  }

  /** A user's own process, which no fault touches. */
  #user = undefined;

  async #repeat(mostMs, action) {
    for (;;) {
      await sleep(this.clock, 1 + this.below(mostMs));
      if (!this.#storming) return;
      void action();
    }
  }

  async run() {
    const check = () => this.referee.check();
    const first = this.#isUpgraded ? current : previous;
    for (const name of [...Object.keys(this.#services), "allocator"]) this.spawn(name, first);
    await this.clock.runFor(500, check);
    this.#user = new Process(this, { name: "api", release: current, instance: "user" }, () => this.#apply("1"));
    await this.clock.runFor(2_500, check);
    if (this.chance(0.5)) void this.#autoscale();
    void this.#repeat(4_000, () => Promise.all(Array.from({ length: 1 + this.below(3) }, () => this.#matchmake())));
    if (this.chance(0.7)) this.#annotations = { "matchyard.dev/canary": this.pick(["25%", "50%"]) };
    void this.#repeat(30_000, () => this.#apply(this.pick(BUILDS)));
    void this.#repeat(25_000, () => this.#control(this.pick(["pause", "resume", "resume", "promote", "retry"])));
    void this.#repeat(5_000, () => {
      const fault = this.pick(Object.keys(FAULTS));
      this.count(fault);
      if (this.processes.length > 0) FAULTS[fault](this);
    });
    await this.clock.runFor(STORM_MS, check);
    this.#storming = false;
    await this.clock.runFor(LULL_MS, check);
    await this.#checkAwake(check);
    this.#annotations = {};
    void this.#control("resume").then(() => this.#apply("last"));
    await this.clock.runFor(CALM_MS, check);
    // The fleet has at most 8 servers, so it can shrink no more often than that.
    for (let round = 0; round < 8 && this.#hasTargetJustShrunk(); round++) await this.clock.runFor(SETTLE_MS, check);
    await this.#checkConverged();
    return this;
  }

  /** An availability target gives up a server now and then, as the storm's requests fade from its rate. */
  #hasTargetJustShrunk() {
    const sinceMs = this.clock.now() - SETTLE_MS;
    return this.referee.records
      .filter(({ position }) => this.storedMs[position] > sinceMs)
      .flatMap(({ commits }) => commits.flatMap(({ events }) => events))
      .some(({ type, from, to, inputs }) => type === "FleetScaled" && to < from && inputs.target);
  }

  /** If a rule has something to do while the log stands still, then its service has missed a change or a deadline. */
  async #checkAwake(check) {
    const { state } = this.referee;
    const { position } = state;
    const due = [current.fleetController, current.setController, current.canaryController].flatMap(
      ({ rule, subjects }) => [...subjects(state)].flatMap((key) => dryRun(state, rule, key, this.clock.now()).events),
    );
    await this.clock.runFor(10_000, check);
    if (state.position > position) return;
    this.count("lull");
    if (due[0]) throw new Error(`no service woke up to log ${due[0].type} of ${due[0].entity}`);
  }

  async #checkConverged() {
    const { state, records } = this.referee;
    const [ready] = fleetConditions(state, state.fleet(FLEET));
    const doubtful = [...state.all("gs")].find(
      ({ uid, state, suspicion, deletionMs }) =>
        suspicion ||
        deletionMs !== undefined ||
        (state === "Reserved" && !this.olderClockJumped) ||
        !this.cloud.games.get(uid)?.running,
    );
    const astray = this.processes.find(({ context }) => !sameValue(byKey(context.reader.state), byKey(state)));
    const { differences } = await verifyRecording({
      base: new State("memory"),
      position: state.position,
      records,
      endMs: this.clock.now(),
    });
    const faults = [
      ready.status !== "True" && `the fleet did not converge: ${ready.reason}: ${ready.message}`,
      doubtful && `${doubtful.key} was left ${doubtful.state}`,
      astray && `${astray.name} holds another state than the log gives`,
      differences[0] && `a decision cannot be recomputed: ${differences[0].message}`,
      this.storedMs.at(-1) > this.clock.now() - 30_000 && "the log still grows",
    ];
    const fault = faults.find(Boolean);
    if (fault) throw new Error(fault);
  }
}

export const simulate = (seed) =>
  new Simulation(seed).run().catch((error) => {
    throw new Error(`seed ${seed}: ${error.message}`, { cause: error });
  });
