// A probed game and its sidecar must agree on its ports, on this machine and in a Pod.
import { expect, test } from "vitest";
import { buildPod } from "../../services/kube-runtime/rules/build-pod.ts";
import { lifecycle } from "../../services/lifecycle/rules/lifecycle.ts";
import { lifecyclePolicy } from "../../services/lifecycle/rules/policy.ts";
import { launchOf } from "../../services/local-runtime/launch.ts";
import { probeOf } from "../../shared/domain/probe.ts";
import { serverApplied, World } from "../support/world.ts";

const PROBE = { "matchyard.dev/probe": "a2s", "matchyard.dev/probe-port": "steam-query" };
const PORTS = [
  { name: "game", portPolicy: "Static", protocol: "TCPUDP", containerPort: 27_015, hostPort: 7_001 },
  { name: "steam-query", portPolicy: "Static", containerPort: 27_016, hostPort: 7_002 },
];

function serverWith(annotations, env = []) {
  const containers = [{ name: "game", image: "game:1", command: ["game", "$(PORT)", "$(PORT_STEAM_QUERY)"], env }];
  const spec = { ports: PORTS, template: { spec: { containers } } };
  const world = new World().given(serverApplied("game", { annotations, spec }));
  world.run(lifecyclePolicy.rule, { portRanges: {} });
  world.settle(lifecycle);
  return world.server("game");
}

const commandOf = (server) => launchOf(server, {}, { sidecarPorts: {} }).command;
const podOf = (server) => buildPod(server, "uid", { "kube.sidecarImage": "matchyard:1" }).spec;
const variablesOf = (server) => podOf(server).containers[0].env.filter(({ name }) => !name.startsWith("AGONES"));

test("locally they use the host's ports, and in a Pod the container's", () => {
  const server = serverWith(PROBE, [{ name: "PORT_GAME", value: "own" }]);
  expect(probeOf(server).ports).toEqual({ container: 27_016, host: 7_002 });
  expect(commandOf(server)).toEqual(["game", "7001", "7002"]);
  expect(variablesOf(server)).toEqual([
    { name: "PORT", value: "27015" },
    { name: "PORT_STEAM_QUERY", value: "27016" },
    { name: "PORT_GAME", value: "own" },
  ]);
  expect(podOf(server).initContainers[0].env).toContainEqual({ name: "MATCHYARD_SIDECAR_NETWORK", value: "container" });
});

test("a game without a probe gets no new variable", () => {
  const server = serverWith({});
  expect([commandOf(server), variablesOf(server)]).toEqual([["game", "7001", "$(PORT_STEAM_QUERY)"], []]);
});
