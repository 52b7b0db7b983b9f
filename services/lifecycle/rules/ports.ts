import type { Port } from "../../../shared/agones/specs.ts";
import type { GameServer } from "../../../shared/domain/entities.ts";
import { devAddress } from "../../../shared/domain/game-server.ts";
import { portRangeKey } from "../../../shared/domain/keys.ts";
import { type Decision, emit, nothing } from "../../../shared/domain/rule.ts";
import type { Index, IndexDefinition, StateView } from "../../../shared/domain/state.ts";
import { takeoverPolicy } from "../../../shared/domain/takeover.ts";
import type { Random } from "../../../shared/support/random.ts";
import { own } from "../../../shared/support/records.ts";
import { type LifecyclePolicy, lifecyclePolicy } from "./policy.ts";

/** How many servers hold each host port. A server holds its own until it is deleted, which is after its pod is gone. */
class PortUse implements Index<GameServer> {
  readonly holders = new Uint32Array(65_536);

  update(before: GameServer | undefined, after: GameServer | undefined): void {
    if (before?.ports === after?.ports) return;
    this.#count(before, -1);
    this.#count(after, 1);
  }

  #count(server: GameServer | undefined, step: number): void {
    for (const port of new Set(server?.ports?.map(({ hostPort }) => hostPort))) {
      if (port !== undefined) this.holders[port] = (this.holders[port] ?? 0) + step;
    }
  }
}

const portUse: IndexDefinition<"gs", PortUse> = { kind: "gs", create: () => new PortUse() };

const isChosen = (port: Port): boolean => port.portPolicy === "Dynamic" || port.portPolicy === "Passthrough";

/** A number is shared only when the whole range is in use. The scheduler then keeps its holders on different nodes. */
function leastUsed(holders: Uint32Array, [min, max]: [number, number], taken: Set<number>, random: Random) {
  const size = max - min + 1;
  const start = random.below(size);
  let best: number | undefined;
  let fewest = Number.POSITIVE_INFINITY;
  for (let step = 0; step < size && fewest > 0; step++) {
    const port = min + ((start + step) % size);
    const count = holders[port] ?? 0;
    if (count < fewest && !taken.has(port)) [best, fewest] = [port, count];
  }
  return best;
}

function splitTcpUdp(ports: Port[]): Port[] {
  const as = (protocol: "TCP" | "UDP", port: Port): Port => ({
    ...port,
    name: `${port.name ?? ""}-${protocol.toLowerCase()}`,
    protocol,
  });
  const both = ports.filter((port) => port.protocol === "TCPUDP");
  return [
    ...ports.map((port) => (both.includes(port) ? as("TCP", port) : port)),
    ...both.map((port) => as("UDP", port)),
  ];
}

/** Returns the ports, or why they cannot be had. */
function choosePorts(state: StateView, wanted: Port[], policy: LifecyclePolicy, random: Random): Port[] | string {
  const taken = new Set([
    ...wanted.flatMap((port) => port.hostPort ?? []),
    ...(takeoverPolicy.of(state)?.heldPorts ?? []),
  ]);
  const ports: Port[] = [];
  for (const [index, port] of wanted.entries()) {
    const path = `spec.ports[${index}]`;
    if (port.portPolicy === "None" && port.containerPort === undefined) return `${path}: None needs a containerPort`;
    if (port.portPolicy === "None" && port.protocol === "TCPUDP") return `${path}: None cannot be used with TCPUDP`;
    if (!isChosen(port)) {
      ports.push(port);
      continue;
    }
    const range = own(policy.portRanges, port.range);
    if (!range) return `${path}: there is no port range "${port.range}"; add it to gameservers.additionalPortRanges`;
    const hostPort = leastUsed(state.index(portUse).holders, range, taken, random);
    if (hostPort === undefined) return `${path}: the range "${port.range}" has fewer ports than this server needs`;
    taken.add(hostPort);
    ports.push({ ...port, hostPort, ...(port.portPolicy === "Passthrough" && { containerPort: hostPort }) });
  }
  return splitTcpUdp(ports);
}

export function assignPorts(state: StateView, server: GameServer, random: Random): Decision<undefined> {
  const { key: entity, spec } = server;
  if (devAddress(server) !== undefined) return emit({ type: "PortsAssigned", entity, ports: spec.ports });
  const policy = lifecyclePolicy.of(state);
  if (!policy) return nothing;
  const ports = choosePorts(state, spec.ports, policy, random);
  const dependsOn = [lifecyclePolicy.key];
  if (typeof ports === "string") {
    return { ...emit({ type: "MarkedError", entity, reason: "InvalidPorts", message: ports }), dependsOn };
  }
  const alsoChanges = spec.ports.filter(isChosen).map((port) => portRangeKey(port.range));
  return { ...emit({ type: "PortsAssigned", entity, ports }), dependsOn, alsoChanges };
}
