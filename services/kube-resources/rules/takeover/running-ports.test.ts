import { expect, test } from "vitest";
import { adopting, found, server } from "../../../../test/support/agones-objects.ts";
import { takeOverObject } from "./adoption.ts";

const inPod = (hostPort, protocol = "UDP", containerPort = 7654) => ({
  container: "game",
  containerPort,
  hostPort,
  protocol,
});

/** The ports that a standalone server is adopted with, after its file has been applied again. */
function adoptedPorts(state, written, shown, podPorts) {
  const object = server("a", state, { ownerReferences: undefined, labels: {}, status: { ports: shown } });
  object.spec.ports = written;
  const world = adopting();
  expect(world.run(takeOverObject, { ...found(object), podPorts }).result).toBeUndefined();
  return world.server("a").ports?.map(({ name, protocol, hostPort }) => `${name} ${protocol} ${hostPort}`);
}

const game = { name: "game", containerPort: 7654 };

test.each([
  [game, [inPod(7001)]],
  [{ ...game, portPolicy: "Dynamic", protocol: "UDP" }, [inPod(7001)]],
  [{ name: "game", portPolicy: "Passthrough" }, [inPod(7001, "UDP", 7001)]],
  [{ ...game, portPolicy: "Static", hostPort: 7500 }, [inPod(7001)]],
  [game, []],
])("the number is the status's, whatever the spec says: %j", (written, podPorts) => {
  expect(adoptedPorts("Ready", [written], [{ name: "game", port: 7001 }], podPorts)).toEqual(["game UDP 7001"]);
});

test("a TCPUDP port is adopted as its two halves", () => {
  const shown = ["game-tcp", "game-udp"].map((name) => ({ name, port: 7001 }));
  const podPorts = [inPod(7001, "TCP"), inPod(7001)];
  expect(adoptedPorts("Allocated", [{ ...game, protocol: "TCPUDP" }], shown, podPorts)).toEqual([
    "game-tcp TCP 7001",
    "game-udp UDP 7001",
  ]);
});

test("before it is scheduled, the number is the Pod's, and without a Pod it waits for one", () => {
  expect(adoptedPorts("Starting", [game], null, [inPod(7002)])).toEqual(["game UDP 7002"]);
  expect(adoptedPorts("Creating", [game], null, [])).toBeUndefined();
});
