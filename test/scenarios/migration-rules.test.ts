import fc from "fast-check";
import { expect, test } from "vitest";
import { migrationController } from "../../services/migration/rules/migration.ts";
import { nextReadMs, observeNodeRead } from "../../shared/domain/node-reads.ts";
import { START_MS } from "../support/world.ts";
import { DEFAULT_POLICY, Incident } from "./incident.ts";

const entity = "gs/default/match";
const NEW_IP = "198.51.100.9";

/** The address changed at 0, and the read at the deadline is logged. Only the verdict is outstanding. */
function atTheDeadline() {
  const incident = new Incident({ servers: { match: [1, "Allocated"] } });
  incident.change(1, NEW_IP);
  incident.runUntil(1);
  incident.migration("down");
  incident.runUntil(61);
  return incident;
}

test("a verdict records its evidence", () => {
  expect(atTheDeadline().world.run(migrationController.rule, entity).events[0]).toEqual({
    type: "MigrationConfirmed",
    entity,
    reason: "AddressChanged",
    message: `ExternalIP 203.0.113.1 of node node-1 changed to ${NEW_IP}, for 61 s and in 3 observations`,
    evidence: {
      advertised: { type: "ExternalIP", address: "203.0.113.1" },
      seen: [
        { type: "InternalIP", address: "10.0.0.1" },
        { type: "ExternalIP", address: NEW_IP },
      ],
      nodeName: "node-1",
      nodeUid: "uid-node-1",
      nodeReady: true,
      count: 3,
      readMs: START_MS + 60_000,
      deadlineMs: START_MS + 60_000,
      policy: DEFAULT_POLICY,
    },
  });
});

test("two migration services give one verdict", () => {
  const { world } = atTheDeadline();
  const racing = [1, 2].map(() => world.decide(migrationController.rule, entity).commit);
  expect(racing.map((commit) => world.land(commit))).toEqual([true, false]);
});

test("a verdict is void if the address came back while it was on its way", () => {
  const incident = atTheDeadline();
  const { commit } = incident.world.decide(migrationController.rule, entity);
  incident.restore(1);
  expect(incident.world.land(commit)).toBe(false);
});

test("two runtimes that read at one moment make one observation, and a stale answer makes none", () => {
  const { world } = atTheDeadline();
  const seen = world.state.nodeNamed("node-1");
  world.now = nextReadMs(world.state, "node-1");
  const read = (version) => world.run(observeNodeRead, { seen: { ...seen, version }, readMs: world.now }).events.length;
  expect([read("0"), read(seen.version), read(seen.version)]).toEqual([0, 1, 0]);
});

test("a change to a node concerns only the servers on it", () => {
  const { world } = new Incident({ nodes: 2, servers: { match: [1, "Allocated"], other: [2, "Ready"] } });
  expect([...migrationController.affectedBy(world.state, { event: { entity: "node/node-1" } })]).toEqual([entity]);
});

const policies = fc.record({
  graceSeconds: fc.integer({ min: 2, max: 90 }),
  allocatedGraceSeconds: fc.integer({ min: 90, max: 300 }),
  confirmations: fc.integer({ min: 1, max: 5 }),
  brakePercent: fc.constantFrom(0, 30, 60, 100),
});
const NODES = [1, 2, 3, 4];
const matches = Object.fromEntries(NODES.map((node) => [`match-${node}`, [node, node % 2 ? "Allocated" : "Reserved"]]));
const outages = fc.array(
  fc.tuple(fc.nat(600), fc.constantFrom("runtime", "migration"), fc.constantFrom("up", "down")),
  { maxLength: 6 },
);

function play(policy, steps) {
  const incident = new Incident({ nodes: NODES.length, servers: matches, policy });
  const lastSeconds = Math.max(0, ...steps.map(([seconds]) => seconds)) + 1;
  const recovery = [
    [lastSeconds, "migration", "up"],
    [lastSeconds, "runtime", "up"],
  ];
  for (const [seconds, action, ...details] of [...steps, ...recovery].sort(([a], [b]) => a - b)) {
    incident.runUntil(seconds);
    incident[action](...details);
  }
  // A runtime that starts lists its nodes.
  for (const node of NODES) incident.edit(node, {});
  incident.runUntil(lastSeconds + 900);
  return incident;
}

test("no address-only blip shorter than the grace ends a match", () => {
  const blip = fc.record({
    changed: fc.boolean(),
    pause: fc.integer({ min: 1, max: 40 }),
    share: fc.integer({ min: 1, max: 999 }),
  });
  const blips = (most) => fc.tuple(...NODES.map(() => fc.array(blip, { minLength: 1, maxLength: most })));
  const holds = (policy, perNode, faults) => {
    const steps = perNode.flatMap((list, index) => {
      let seconds = 0;
      return list.flatMap(({ changed, pause, share }) => {
        const from = seconds + pause;
        seconds = from + ((changed ? policy.graceSeconds : policy.allocatedGraceSeconds) * share) / 1000;
        return [
          [from, "change", index + 1, ...(changed ? [NEW_IP] : [])],
          [seconds, "restore", index + 1],
        ];
      });
    });
    const { world } = play(policy, [...steps, ...faults]);
    expect([...world.state.all("gs")].filter((server) => server.ending || server.suspicion)).toEqual([]);
  };
  // A runtime that is away between two blips cannot tell them from one, so it is away only around single blips.
  const serviceOutages = outages.map((faults) => faults.filter(([, who]) => who === "migration"));
  fc.assert(fc.property(policies, blips(4), serviceOutages, holds), { seed: 1, numRuns: 100 });
  fc.assert(fc.property(policies, blips(1), outages, holds), { seed: 2, numRuns: 100 });
});

test("every lasting change is confirmed, unless the brake is on", () => {
  const changes = fc.uniqueArray(fc.tuple(fc.constantFrom(...NODES), fc.nat(400), fc.boolean()), {
    minLength: 1,
    selector: ([node]) => node,
  });
  const braked = new Set();
  fc.assert(
    fc.property(policies, changes, outages, (policy, lasting, faults) => {
      const steps = lasting.map(([node, seconds, changed]) => [seconds, "change", node, ...(changed ? [NEW_IP] : [])]);
      const { world } = play(policy, [...steps, ...faults]);
      const engaged = world.state.get("brake", "brake/migration")?.engaged ?? false;
      braked.add(engaged);
      for (const node of NODES) {
        const { state, suspicion } = world.server(`match-${node}`);
        const waiting = engaged && suspicion !== undefined;
        expect(state === "Unhealthy" || waiting).toBe(lasting.some(([changed]) => changed === node));
      }
    }),
    { seed: 3, numRuns: 100 },
  );
  expect(braked).toEqual(new Set([true, false]));
});
