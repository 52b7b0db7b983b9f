// The ports that an Agones server really has. Its spec may no longer say: applying its file again strips the defaults
// and the assigned numbers from `spec.ports`, while the status and the Pod keep them.
import { z } from "zod";
import type { KubeObject } from "../../../../shared/agones/kube-objects.ts";
import { type Port, portSchema } from "../../../../shared/agones/specs.ts";

/** A port of one of the Pod's containers. */
export interface PodPort {
  container: string;
  containerPort: number;
  hostPort?: number;
  protocol: "TCP" | "UDP";
}

export const podPortsOf = (containers: { name: string; ports?: Omit<PodPort, "container">[] }[]): PodPort[] =>
  containers.flatMap(({ name: container, ports = [] }) =>
    ports.map(({ containerPort, hostPort, protocol }) => ({ container, containerPort, hostPort, protocol })),
  );

const specPortsSchema = z.array(portSchema.partial()).catch([]);
const statusPortsSchema = z.array(z.object({ name: z.string().optional(), port: z.int() })).catch([]);

const statusPorts = ({ status }: KubeObject) => statusPortsSchema.parse(status?.ports);
const needsHostPort = ({ portPolicy }: Port): boolean => portPolicy === "Dynamic" || portPolicy === "Passthrough";

function specPorts({ spec }: KubeObject): Port[] {
  const defaults = { portPolicy: "Dynamic", range: "default", protocol: "UDP" } as const;
  return specPortsSchema
    .parse(spec?.ports)
    .map((port) => ({ ...defaults, container: String(spec?.container ?? ""), ...port }));
}

/** As Agones does it: the TCP half stays in place, and the UDP half goes to the end. */
function splitTcpUdp(ports: Port[]): Port[] {
  const half = (port: Port, protocol: "TCP" | "UDP") => ({
    ...port,
    name: `${port.name ?? ""}-${protocol.toLowerCase()}`,
    protocol,
  });
  return [
    ...ports.map((port) => (port.protocol === "TCPUDP" ? half(port, "TCP") : port)),
    ...ports.flatMap((port) => (port.protocol === "TCPUDP" ? half(port, "UDP") : [])),
  ];
}

/** Whether the Pod must be read to know its ports. */
export function arePortsInDoubt(object: KubeObject): boolean {
  const inSpec = specPorts(object);
  const inStatus = statusPorts(object);
  if (inStatus.length === 0) return inSpec.some((port) => needsHostPort(port) && !port.hostPort);
  const numberOf = (port: Port) => (port.portPolicy === "None" ? port.containerPort : port.hostPort) ?? 0;
  return inSpec.length !== inStatus.length || inSpec.some((port, index) => numberOf(port) !== inStatus[index]?.port);
}

/** Gives a port the number that the status shows for it, and whatever else the Pod says of that number. */
function withNumber(port: Port, number: number, podPorts: PodPort[]): Port {
  const candidates = podPorts.filter(({ hostPort }) => hostPort === number);
  const inPod = candidates.find(({ protocol }) => protocol === port.protocol) ?? candidates[0];
  if (port.portPolicy === "None" && !inPod) return { ...port, containerPort: number };
  const portPolicy = port.portPolicy === "None" ? "Static" : port.portPolicy;
  return {
    ...port,
    portPolicy,
    hostPort: number,
    ...(portPolicy === "Passthrough" && { containerPort: number }),
    ...inPod,
  };
}

/** Before the server is scheduled, only the Pod has the numbers. */
function fromPodAlone(inSpec: Port[], podPorts: PodPort[]): Port[] | undefined {
  const unclaimed = new Set(podPorts.filter(({ hostPort }) => hostPort));
  const ports = inSpec.map((port) => {
    if (!needsHostPort(port) || port.hostPort) return port;
    const inPod = [...unclaimed].find(
      (each) => each.protocol === port.protocol && each.containerPort === (port.containerPort ?? each.hostPort),
    );
    if (!inPod) return undefined;
    unclaimed.delete(inPod);
    return { ...port, ...inPod };
  });
  return ports.every((port) => port !== undefined) ? ports : undefined;
}

/** Returns undefined if the server has yet to be given its ports. */
export function runningPorts(object: KubeObject, podPorts: PodPort[] = []): Port[] | undefined {
  const inSpec = specPorts(object);
  const inStatus = statusPorts(object);
  if (!arePortsInDoubt(object)) {
    // Agones splits a TCPUDP port when it assigns the number, so one that is still whole has none.
    const awaitsPorts = inStatus.length === 0 && inSpec.some(({ protocol }) => protocol === "TCPUDP");
    return awaitsPorts ? undefined : inSpec;
  }
  const halves = splitTcpUdp(inSpec);
  if (inStatus.length === 0) return fromPodAlone(halves, podPorts);
  const fallback: Port = { portPolicy: "Dynamic", range: "default", protocol: "UDP", container: "" };
  return inStatus.map(({ name, port: number }, index) => {
    const port = halves.find((each) => name && each.name === name) ?? halves[index] ?? fallback;
    return withNumber({ ...port, ...(name && { name }) }, number, podPorts);
  });
}

const hostPortsSchema = z.array(z.object({ hostPort: z.int().optional() })).catch([]);

/** Every port that a server may hold on its node. It is for one that is left alone, whose spec may be invalid. */
export function hostPortsOf(object: KubeObject): number[] {
  const inSpec = hostPortsSchema.parse(object.spec?.ports).flatMap(({ hostPort }) => hostPort ?? []);
  const inStatus = statusPorts(object).flatMap(({ port }) => port || []);
  return [...inSpec, ...inStatus];
}
