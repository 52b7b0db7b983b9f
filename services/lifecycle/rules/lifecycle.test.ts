import { describe, expect, test } from "vitest";
import { statusAddresses, statusPorts } from "../../../shared/domain/game-server.ts";
import { observePod, observePodRefused } from "../../../shared/domain/observe.ts";
import { readyServer, serverApplied, typesOf, World } from "../../../test/support/world.ts";
import { lifecycle } from "./lifecycle.ts";
import { lifecyclePolicy } from "./policy.ts";

const entity = "gs/default/a";
const server = { key: entity, uid: "uid-a" };

function worldWith(portRanges = { default: [7000, 7000] }) {
  const world = new World();
  world.run(lifecyclePolicy.rule, { portRanges });
  return world;
}

const orders = (items) =>
  items.length < 2
    ? [items]
    : items.flatMap((item, index) => orders(items.toSpliced(index, 1)).map((rest) => [item, ...rest]));

describe("the address", () => {
  const calls = [
    [{ type: "Readied", entity }, "Ready"],
    [{ type: "Reserved", entity }, "Reserved"],
    [{ type: "Allocated", entity, via: "sdk" }, "Allocated"],
  ];
  const cases = calls.flatMap(([call, state]) =>
    orders(["scheduled", "podIp", "node", "call"]).map((order) => ({ call, state, order })),
  );

  test.each(cases)("is there as soon as pod and node are known: $state, $order", ({ call, state, order }) => {
    const world = worldWith().given(serverApplied("a"));
    world.settle(lifecycle);
    const see = (seen) => world.run(observePod, { server, pod: { uid: "pod", version: "1", ...seen } });
    const steps = {
      scheduled: () => see({ nodeName: "node-1" }),
      podIp: () => see({ ips: ["10.0.0.9"] }),
      node: () => world.node("node-1", { InternalIP: "10.1.0.1", ExternalIP: "203.0.113.1" }),
      call: () => world.given(call),
    };
    for (const [index, step] of order.entries()) {
      steps[step]();
      world.settle(lifecycle);
      const done = order.slice(0, index + 1);
      const placed = done.includes("scheduled") && done.includes("node");
      expect(world.server("a").placement?.advertised.address).toBe(placed ? "203.0.113.1" : undefined);
      expect(statusPorts(world.server("a"))).toEqual(placed ? [{ name: "default", port: 7000 }] : []);
      if (!placed) expect(world.server("a").state).not.toBe("Ready");
    }
    expect(world.server("a").state).toBe(state);
    expect(statusAddresses(world.server("a")).map(({ type }) => type)).toEqual(["InternalIP", "ExternalIP", "PodIP"]);
  });

  test.each([
    [{ InternalIP: "10.1.0.1", ExternalIP: "203.0.113.1", ExternalDNS: "a.example" }, "a.example"],
    [{ InternalIP: "10.1.0.1", InternalDNS: "a.internal" }, "a.internal"],
    [{ ExternalIP: "not-an-ip", InternalIP: "2001:db8::1" }, "2001:db8::1"],
    [{ Hostname: "node-1" }, undefined],
  ])("of %o is %s", (addresses, expected) => {
    const world = worldWith().given(serverApplied("a"));
    world.node("node-1", addresses);
    world.settle(lifecycle);
    world.run(observePod, { server, pod: { uid: "pod", version: "1", nodeName: "node-1" } });
    world.settle(lifecycle);
    expect(world.server("a").placement?.advertised.address).toBe(expected);
    expect(world.server("a").state).toBe(expected ? "Scheduled" : "Starting");
  });

  test("of a dev server is its annotation, and TCPUDP stays whole", () => {
    const ports = [{ name: "game", portPolicy: "Static", hostPort: 7777, protocol: "TCPUDP" }];
    const annotations = { "agones.dev/dev-address": "192.0.2.7" };
    const world = worldWith().given(serverApplied("a", { annotations, spec: { ports } }));
    world.settle(lifecycle);
    expect(world.server("a")).toMatchObject({ state: "Ready", placement: { nodeName: "192.0.2.7" } });
    expect(statusPorts(world.server("a"))).toEqual([{ name: "game", port: 7777 }]);
  });
});

describe("ports", () => {
  const assigned = (ports, ranges) => {
    const world = worldWith(ranges).given(serverApplied("a", { spec: { ports } }));
    world.settle(lifecycle);
    return world.server("a");
  };

  test("follow their policy, range and protocol", () => {
    const { ports, state } = assigned(
      [
        { name: "both", containerPort: 1, protocol: "TCPUDP" },
        { name: "through", portPolicy: "Passthrough", range: "other" },
        { name: "fixed", portPolicy: "Static", containerPort: 2, hostPort: 9000, protocol: "TCPUDP" },
        { name: "none", portPolicy: "None", containerPort: 3 },
      ],
      { default: [7000, 7000], other: [8000, 8000] },
    );
    expect(state).toBe("Creating");
    expect(ports.map((port) => [port.name, port.protocol, port.hostPort, port.containerPort])).toEqual([
      ["both-tcp", "TCP", 7000, 1],
      ["through", "UDP", 8000, 8000],
      ["fixed-tcp", "TCP", 9000, 2],
      ["none", "UDP", undefined, 3],
      ["both-udp", "UDP", 7000, 1],
      ["fixed-udp", "UDP", 9000, 2],
    ]);
  });

  test.each([
    [[{ containerPort: 1, range: "constructor" }], 'no port range "constructor"'],
    [[{ portPolicy: "None" }], "None needs a containerPort"],
    [[{ portPolicy: "None", containerPort: 1, protocol: "TCPUDP" }], "None cannot be used with TCPUDP"],
    [[{ containerPort: 1 }, { containerPort: 2 }], "fewer ports than this server needs"],
  ])("that cannot be had give Error: %o", (ports, cause) => {
    expect(assigned(ports)).toMatchObject({ state: "Error", ending: { message: expect.stringContaining(cause) } });
  });

  test("are shared only when the range is full, and then evenly", () => {
    const world = worldWith({ default: [7000, 7002] });
    const hostPorts = () => [...world.state.all("gs")].map((each) => each.ports[0].hostPort).sort();
    world.given(["a", "b", "c"].map((name) => serverApplied(name))).settle(lifecycle);
    expect(hostPorts()).toEqual([7000, 7001, 7002]);
    world.given(["d", "e", "f"].map((name) => serverApplied(name))).settle(lifecycle);
    expect(hostPorts()).toEqual([7000, 7000, 7001, 7001, 7002, 7002]);
  });

  test("cannot both be taken by two replicas that read the same state", () => {
    const world = worldWith({ default: [7000, 7001] }).given(serverApplied("a"), serverApplied("b"));
    const racing = [entity, "gs/default/b"].map((key) => world.decide(lifecycle.rule, key).commit);
    expect(racing.map((commit) => world.land(commit))).toEqual([true, false]);
  });
});

describe("the end of a server", () => {
  const onceSeen = (seen, ...earlier) => {
    const world = worldWith().given(readyServer("a"), earlier);
    world.run(observePod, { server, pod: { uid: `pod-${entity}`, version: "2", ...seen } });
    return { world, events: world.settle(lifecycle) };
  };

  test.each([
    [{ exit: { exitCode: 3 } }, "GameCrashed", "the game exited with code 3"],
    [{ exit: { exitCode: 137, signal: "SIGKILL" } }, "GameCrashed", "the game was killed by SIGKILL (exit code 137)"],
    [{ failure: { reason: "Evicted", message: "no memory" } }, "PodFailed", "the pod failed (Evicted): no memory"],
    [{ terminating: true }, "PodDeleted", "the pod was deleted"],
    [{ gone: true }, "PodDeleted", "the pod is gone"],
  ])("%o is Unhealthy, and without a set it stays", (seen, reason, message) => {
    expect(onceSeen(seen).events).toEqual([{ type: "MarkedUnhealthy", entity, reason, message }]);
  });

  test("a match keeps its pod's grace period", () => {
    expect(onceSeen({ terminating: true }, { type: "Allocated", entity, via: "sdk" }).events).toEqual([]);
  });

  test("a report about another pod, or an older one, changes nothing", () => {
    expect(onceSeen({ uid: "other", gone: true }).world.server("a").state).toBe("Ready");
    expect(onceSeen({ version: "0", exit: { exitCode: 1 } }).world.server("a").state).toBe("Ready");
  });

  test("exit 0 is a shutdown, and the server is deleted only once its pod is gone", () => {
    const { world, events } = onceSeen({ exit: { exitCode: 0 } });
    expect(typesOf(events)).toEqual(["ShutdownRequested", "GameServerDeletionRequested"]);
    world.run(observePod, { server, pod: { uid: `pod-${entity}`, version: "3", gone: true } });
    expect(typesOf(world.settle(lifecycle))).toEqual(["GameServerDeleted"]);
  });

  test("a refused pod is an Error with the cause", () => {
    const world = worldWith().given(serverApplied("a"));
    world.settle(lifecycle);
    world.run(observePodRefused, { server, message: "quota exceeded" });
    world.settle(lifecycle);
    expect(world.server("a")).toMatchObject({ state: "Error", ending: { message: "quota exceeded" } });
    expect(world.server("a").annotations["agones.dev/errored-at"]).toBe("2026-01-01T00:00:00Z");
  });
});

describe("a reservation", () => {
  test("ends at its deadline and not before", () => {
    const world = worldWith();
    const untilMs = world.now + 2_000;
    world.given(readyServer("a"), { type: "Reserved", entity, untilMs });
    world.now = untilMs - 1;
    expect(world.run(lifecycle.rule, entity)).toEqual({ events: [], result: untilMs });
    world.now = untilMs;
    expect(typesOf(world.settle(lifecycle))).toEqual(["ReservationExpired"]);
    expect(world.server("a").state).toBe("Ready");
  });

  test("that expires loses to an Allocate that landed first", () => {
    const world = worldWith();
    world.given(readyServer("a"), { type: "Reserved", entity, untilMs: world.now });
    const { commit } = world.decide(lifecycle.rule, entity);
    world.given({ type: "Allocated", entity, via: "sdk" });
    expect(world.land(commit)).toBe(false);
    expect(world.settle(lifecycle)).toEqual([]);
    expect(world.server("a").state).toBe("Allocated");
  });
});
