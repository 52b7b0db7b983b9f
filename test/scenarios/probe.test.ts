// The sidecar's prober and the gateway's rule together, with a game and a clock that the test controls.
import { expect, test } from "vitest";
import { allocate } from "../../services/allocator/rules/allocate.ts";
import { applyCall } from "../../services/sdk-gateway/rules/apply-call.ts";
import { INTERVAL_MS, Prober } from "../../services/sidecar/probe/prober.ts";
import { isLive } from "../../shared/domain/game-server.ts";
import { probeOf } from "../../shared/domain/probe.ts";
import { viewOf } from "../../shared/sdk/view.ts";
import { selectorFor } from "../support/game-fleet.ts";
import { ScaledFleet } from "../support/scaled-fleet.ts";
import { readyServer, templateSpec, typesOf, World } from "../support/world.ts";

const entity = "gs/default/game";
const SILENT = undefined;

class ProbedServer {
  world = new World();
  /** While this is set, the sidecar hears nothing of its server. */
  isBehind = false;
  #calls = 0;

  constructor({ probe = "a2s", spec = {}, ...options } = {}) {
    const entries = Object.entries(options).map(([key, value]) => [`matchyard.dev/probe-${key}`, value]);
    const annotations = { "matchyard.dev/probe": probe, ...Object.fromEntries(entries) };
    this.world.node();
    this.world.given(readyServer("game", { annotations, spec }).slice(0, -1));
    this.world.records.length = 0;
    this.restart();
  }

  get server() {
    return this.world.server("game");
  }

  get count() {
    return Number(this.server.counters.players.count);
  }

  get events() {
    return this.world.records.flatMap(({ commits }) => commits.flatMap(({ events }) => events));
  }

  push() {
    if (this.isBehind) return;
    const { server } = this;
    const { allocations, lastCall, pod } = server;
    this.copy = { gameServer: viewOf(server), live: isLive(server), allocations, lastCall, startedMs: pod.startedMs };
    this.prober?.accept(this.copy);
  }

  restart() {
    this.push();
    const call = async (request) => {
      const call = { session: "s", number: ++this.#calls, allocations: this.copy.allocations, request };
      this.world.run(applyCall, { server: { key: entity, uid: "uid-game" }, call });
      this.push();
    };
    this.prober = new Prober(this.copy, {
      probe: probeOf(this.server),
      clock: { monotonic: () => this.world.now },
      logger: { info() {} },
      report: call,
      markUnhealthy: (message) => call({ kind: "unhealthy", message }),
    });
  }

  /** Lets time pass while the game has that many players, or is silent. Resolves with the server's state. */
  async run(seconds, present) {
    const players = probeOf(this.server).protocol === "port" ? undefined : { present, capacity: 8 };
    for (let ms = 0; ms < seconds * 1_000; ms += INTERVAL_MS) {
      this.world.now += INTERVAL_MS;
      await this.prober.step(async () => (present === SILENT ? { failure: "silent" } : { players }));
    }
    return this.server.state;
  }

  allocate(seats = 0, request = {}) {
    const selectors = [{ ...selectorFor({}), state: this.server.state }];
    const counters = seats ? { players: { action: "Increment", amount: String(seats) } } : undefined;
    this.world.run(allocate, { namespace: "default", scheduling: "Packed", selectors, counters, ...request });
    expect(this.server.state).toBe("Allocated");
    this.push();
  }
}

async function allocated(options = {}, seats = 0) {
  const game = new ProbedServer(options);
  await game.run(2, 0);
  game.allocate(seats);
  return game;
}

test("an answer brings the counter and then Ready, and an unchanged one logs nothing", async () => {
  const game = new ProbedServer({ "end-when-empty": "10s" });
  expect(await game.run(290, SILENT)).toBe("Scheduled");
  expect(await game.run(600, 0)).toBe("Ready");
  expect(await game.run(60, 3)).toBe("Ready");
  expect(await game.run(600, 0)).toBe("Ready");
  expect(typesOf(game.events)).toEqual(["CounterChanged", "Readied", "CounterChanged", "CounterChanged"]);
});

test.each([
  ["five minutes", {}, 300],
  ["a longer initial delay", { initialDelaySeconds: 900 }, 900],
])("a game that never answers has %s", async (_name, health, seconds) => {
  const game = new ProbedServer({ spec: { health } });
  expect([await game.run(seconds - 2, SILENT), await game.run(2, SILENT)]).toEqual(["Scheduled", "Unhealthy"]);
  expect(game.server.ending.message).toBe(`the probe never succeeded in the game's first ${seconds} s: silent`);
});

test.each([
  ["a2s", {}, 90],
  ["port", {}, 90],
  ["a2s", { periodSeconds: 1, failureThreshold: 1 }, 90],
  ["a2s", { periodSeconds: 60 }, 180],
])("under %s with the health %j, a match survives silences of less than %i s", async (probe, health, seconds) => {
  const game = await allocated({ probe, spec: { health } });
  await game.run(seconds - 2, SILENT);
  await game.run(2, 1);
  expect([await game.run(seconds - 2, SILENT), await game.run(2, SILENT)]).toEqual(["Allocated", "Unhealthy"]);
});

test("an unused server can be given a shorter limit, though never of one datagram, or no limit", async () => {
  const strict = new ProbedServer({ spec: { health: { periodSeconds: 1, failureThreshold: 1 } } });
  await strict.run(2, 0);
  expect([await strict.run(4, SILENT), await strict.run(2, SILENT)]).toEqual(["Ready", "Unhealthy"]);
  expect(await (await allocated({ spec: { health: { disabled: true } } })).run(600, SILENT)).toBe("Allocated");
});

test("a match finishes once it has been empty, and a silence is not emptiness", async () => {
  const game = await allocated({ "end-when-empty": "20s" });
  await game.run(10, 2);
  await game.run(18, 0);
  // A map change begins the time anew, while a lost datagram only does not count.
  await game.run(40, SILENT);
  await game.run(12, 0);
  await game.run(2, SILENT);
  expect([await game.run(10, 0), await game.run(2, 0)]).toEqual(["Allocated", "Shutdown"]);
  expect(game.events.at(-1)).toMatchObject({ type: "MatchEnded", outcome: "Finished", reason: "Empty" });
});

test("a match that nobody joins finishes after the join time", async () => {
  const game = await allocated({ "end-when-empty": "4", "join-time": "2m" });
  expect([await game.run(118, 0), await game.run(2, 0)]).toEqual(["Allocated", "Shutdown"]);
  expect(game.events.at(-1)).toMatchObject({ outcome: "Finished", reason: "NobodyJoined" });
});

test("a seat is held until its player joins, or for the join time", async () => {
  const game = await allocated({}, 3);
  const counts = [];
  for (const [seconds, present] of [
    [10, 0],
    [10, 2],
    [10, 1],
    [30, 1],
  ]) {
    await game.run(seconds, present);
    counts.push(game.count);
  }
  expect(counts).toEqual([3, 3, 2, 1]);
});

test("a report that has missed an allocation neither frees its seat nor ends its match", async () => {
  const game = await allocated({ "end-when-empty": "10s" });
  await game.run(2, 1);
  await game.run(2, 0);
  game.isBehind = true;
  game.allocate(1);
  expect([await game.run(60, 0), game.count]).toEqual(["Allocated", 1]);
  game.isBehind = false;
  game.push();
  expect([await game.run(8, 0), game.count]).toEqual(["Allocated", 1]);
});

test("a restarted sidecar leaves a match Allocated, with its seats", async () => {
  const game = await allocated({}, 3);
  await game.run(2, 1);
  game.restart();
  expect([await game.run(10, 2), game.count]).toEqual(["Allocated", 3]);
  expect(typesOf(game.events).filter((type) => type === "Readied")).toHaveLength(1);
});

test("on request, a player who joins directly starts a match", async () => {
  const game = new ProbedServer({ "allocate-on-join": "true" });
  expect([await game.run(10, 0), await game.run(2, 1)]).toEqual(["Ready", "Allocated"]);
});

test.each([
  ["a2s", 30_000],
  ["port", undefined],
])("under %s, a claim is confirmed no later than by the first player", async (probe, whileEmpty) => {
  const game = new ProbedServer({ probe });
  await game.run(2, 0);
  game.world.given({ type: "Allocated", entity, via: "allocator", claimWithinMs: 30_000 });
  game.push();
  await game.run(4, 0);
  expect(game.server.claimWithinMs).toBe(whileEmpty);
  await game.run(2, 1);
  expect(game.server.claimWithinMs).toBeUndefined();
});

test("no later annotation turns a probe on, and a server without one takes no report", () => {
  const world = new World().given(readyServer("game").slice(0, -1));
  world.given({ type: "MetadataChanged", entity, annotations: { "matchyard.dev/probe": "port" } });
  const call = { session: "s", number: 1, allocations: 0, request: { kind: "probe" } };
  expect(world.run(applyCall, { server: { key: entity, uid: "uid-game" }, call }).events).toEqual([]);
});

test("a Counter autoscaler learns the capacity of a counter that the template does not declare", () => {
  const policy = { type: "Counter", counter: { key: "players", bufferSize: 20, maxCapacity: 800 } };
  const template = { metadata: { labels: {}, annotations: { "matchyard.dev/probe": "a2s" } }, spec: templateSpec() };
  const fleet = new ScaledFleet(policy, { spec: { template } });
  expect(fleet.size()).toBe(1);
  const [first] = fleet.servers();
  fleet.world.given({ type: "CounterChanged", entity: first.key, name: "players", count: "0", capacity: "8" });
  // The two new servers have not answered at the later syncs.
  expect([1, 2, 3].map(() => fleet.sync().size())).toEqual([3, 3, 3]);
});
