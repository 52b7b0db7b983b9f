// Chooses the host ports of a new server.
import type { Port } from "../../../shared/agones/specs.ts";
import type { GameServer } from "../../../shared/domain/entities.ts";
import { devAddress } from "../../../shared/domain/game-server.ts";
import { portRangeKey } from "../../../shared/domain/keys.ts";
import { type Decision, emit, nothing } from "../../../shared/domain/rule.ts";
import type { Index, IndexDefinition, StateView } from "../../../shared/domain/state.ts";
import { takeoverPolicy } from "../../../shared/domain/takeover.ts";
import type { Random } from "../../../shared/support/random.ts";
import { getOwn } from "../../../shared/support/records.ts";
import { type LifecyclePolicy, lifecyclePolicy } from "./policy.ts";

/** Counts the servers that hold each host port. A server holds its ports until it is deleted, after its pod is gone. */
class PortUsage implements Index<GameServer> {
  readonly holderCounts = new Uint32Array(65_536);

  update(before: GameServer | undefined, after: GameServer | undefined): void {
    if (before?.ports === after?.ports) return;
    this.#count(before, -1);
    this.#count(after, 1);
  }

  #count(server: GameServer | undefined, change: number): void {
    for (const port of new Set(server?.ports?.map(({ hostPort }) => hostPort))) {
      if (port !== undefined) this.holderCounts[port] = (this.holderCounts[port] ?? 0) + change;
    }
  }
}

const portUsage: IndexDefinition<"gs", PortUsage> = { kind: "gs", create: () => new PortUsage() };

const needsHostPortChosen = (port: Port): boolean => port.portPolicy === "Dynamic" || port.portPolicy === "Passthrough";

/**
 * Searches the range from a random start. A port is shared only when the whole range is in use, and the scheduler then
 * keeps the servers that share it on different nodes.
 */
function leastUsedPort(holderCounts: Uint32Array, [min, max]: [number, number], taken: Set<number>, random: Random) {
  const size = max - min + 1;
  const start = random.below(size);
  let best: number | undefined;
  let fewestHolders = Number.POSITIVE_INFINITY;
  for (let offset = 0; offset < size && fewestHolders > 0; offset++) {
    const port = min + ((start + offset) % size);
    const holders = holderCounts[port] ?? 0;
    if (holders < fewestHolders && !taken.has(port)) {
      best = port;
      fewestHolders = holders;
    }
  }
  return best;
}

const withProtocol = (port: Port, protocol: "TCP" | "UDP"): Port => ({
  ...port,
  name: `${port.name ?? ""}-${protocol.toLowerCase()}`,
  protocol,
});

/** A TCPUDP port becomes a TCP port in its own place, and a UDP port at the end of the list. */
function splitTcpUdp(ports: Port[]): Port[] {
  const isTcpUdp = (port: Port) => port.protocol === "TCPUDP";
  const inPlace = ports.map((port) => (isTcpUdp(port) ? withProtocol(port, "TCP") : port));
  const appended = ports.filter(isTcpUdp).map((port) => withProtocol(port, "UDP"));
  return [...inPlace, ...appended];
}

/** Returns the ports, or a message that says why they cannot be assigned. */
function choosePorts(state: StateView, requested: Port[], policy: LifecyclePolicy, random: Random): Port[] | string {
  // Neither the server's own static ports may be chosen, nor those of Agones's servers that were not adopted.
  const taken = new Set([
    ...requested.flatMap((port) => port.hostPort ?? []),
    ...(takeoverPolicy.of(state)?.heldPorts ?? []),
  ]);
  const ports: Port[] = [];
  for (const [index, port] of requested.entries()) {
    const path = `spec.ports[${index}]`;
    if (port.portPolicy === "None" && port.containerPort === undefined) return `${path}: None needs a containerPort`;
    if (port.portPolicy === "None" && port.protocol === "TCPUDP") return `${path}: None cannot be used with TCPUDP`;
    if (!needsHostPortChosen(port)) {
      ports.push(port);
      continue;
    }
    const range = getOwn(policy.portRanges, port.range);
    if (!range) return `${path}: there is no port range "${port.range}"; add it to gameservers.additionalPortRanges`;
    const hostPort = leastUsedPort(state.index(portUsage).holderCounts, range, taken, random);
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
  // The range counts as changed, so that two replicas that read the same state cannot both assign the same port.
  const alsoChanges = spec.ports.filter(needsHostPortChosen).map((port) => portRangeKey(port.range));
  return { ...emit({ type: "PortsAssigned", entity, ports }), dependsOn, alsoChanges };
}
