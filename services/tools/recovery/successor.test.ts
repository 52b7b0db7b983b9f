import { expect, test } from "vitest";
import { decide } from "../../../shared/log/decide.ts";
import { assumeCommit } from "../../../shared/log/fold.ts";
import { becomesReady, fleetSpec, readyServer, START_MS, World } from "../../../test/support/world.ts";
import { fleetController } from "../../fleet/rules/fleet.ts";
import { beginRecovered, successorOf } from "./successor.ts";

function recovered({ state: trusted }: World) {
  const state = successorOf(trusted, "next", trusted.position + 5);
  const input = { replaces: [trusted.logId], trusted: trusted.position, cause: "a test" };
  const { commit } = decide(state, beginRecovered, input, { id: "r", by: "test", now: START_MS });
  if (commit) assumeCommit(state, commit);
  return state;
}

function withFleet() {
  const metadata = { labels: {}, annotations: {} };
  const world = new World().given({
    type: "FleetApplied",
    entity: "fleet/default/f",
    uid: "f",
    metadata,
    spec: fleetSpec(1),
  });
  world.settle(fleetController);
  const [member] = world.state.all("gs");
  return { world: world.given(becomesReady(member.key)), key: member.key };
}

test("no deadline survives that could end a match or hand it out again", () => {
  const world = new World().given(
    ...["reserved", "claimed", "suspected", "ended"].map((name) => readyServer(name)),
    { type: "Reserved", entity: "gs/default/reserved", untilMs: START_MS + 1 },
    { type: "Allocated", entity: "gs/default/claimed", via: "allocator", claimWithinMs: 1 },
    { type: "ShutdownRequested", entity: "gs/default/ended", reason: "SdkShutdown", message: "" },
  );
  const suspicion = { kind: "missing", sinceMs: 0, observation: 1, deadlineMs: 1, revisedMs: 0 };
  world.state.put("gs/default/suspected", { ...world.server("suspected"), suspicion });

  const servers = [...recovered(world).all("gs")];

  expect(servers.map(({ state }) => state)).toEqual(["Allocated", "Allocated", "Allocated", "Shutdown"]);
  expect(servers.filter((server) => server.suspicion ?? server.reservedUntilMs ?? server.claimWithinMs)).toEqual([]);
  expect(servers[1].annotations).toEqual(world.server("claimed").annotations);
});

test("an old fleet size removes no server", () => {
  const { world, key } = withFleet();
  world.given({ type: "FleetReplicasSet", entity: "fleet/default/f", from: 1, to: 0 });
  const state = recovered(world);
  const { commit } = decide(state, fleetController.rule, "fleet/default/f", { id: "f", by: "test", now: START_MS });
  expect(commit?.events.map(({ type }) => type)).toEqual(["GameServerSetScaled"]);
  expect(state.server(key)?.state).toBe("Allocated");
});

test("a fleet that Kubernetes holds is left to be taken from there, and its servers are kept", () => {
  const { world, key } = withFleet();
  const linked = (entity) => ({ type: "ObjectObserved", entity, uid: `object-${entity}`, version: "1", generation: 1 });
  const state = recovered(world.given(linked("fleet/default/f"), linked(key)));
  expect([state.count("fleet"), state.count("gss"), state.versionOf("fleet/default/f")]).toEqual([0, 0, null]);
  expect(state.server(key)).toMatchObject({ state: "Allocated", owner: world.state.server(key)?.owner });
});
