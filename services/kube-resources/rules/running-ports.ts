// The ports that an Agones server really has. Its spec may no longer say: applying its file again strips the defaults
// and the assigned numbers from `spec.ports`, while the status and the Pod keep them.
import { z } from "zod";
import type { KubeObject } from "../../../shared/agones/kube-objects.ts";
import { type Port, portSchema } from "../../../shared/agones/specs.ts";

/** A port of one of the Pod's containers. */
export interface PodPort {
  container: string;
  containerPort: number;
  hostPort?: number;
  protocol: "TCP" | "UDP";
}

const writtenSchema = z.array(portSchema.partial()).catch([]);
const shownSchema = z.array(z.object({ name: z.string().optional(), port: z.int() })).catch([]);

const shownPorts = ({ status }: KubeObject) => shownSchema.parse(status?.ports);
const isAssigned = ({ portPolicy }: Port): boolean => portPolicy === "Dynamic" || portPolicy === "Passthrough";

function writtenPorts({ spec }: KubeObject): Port[] {
  const defaults = { portPolicy: "Dynamic", range: "default", protocol: "UDP" } as const;
  return writtenSchema
    .parse(spec?.ports)
    .map((port) => ({ ...defaults, container: String(spec?.container ?? ""), ...port }));
}

/** As Agones does it: the TCP half stays in place, and the UDP half goes to the end. */
function split(ports: Port[]): Port[] {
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
  const written = writtenPorts(object);
  const shown = shownPorts(object);
  if (shown.length === 0) return written.some((port) => isAssigned(port) && !port.hostPort);
  const numberOf = (port: Port) => (port.portPolicy === "None" ? port.containerPort : port.hostPort) ?? 0;
  return written.length !== shown.length || written.some((port, index) => numberOf(port) !== shown[index]?.port);
}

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

/** Before it is scheduled, only the Pod has the numbers. */
function fromPodAlone(written: Port[], podPorts: PodPort[]): Port[] | undefined {
  const unclaimed = new Set(podPorts.filter(({ hostPort }) => hostPort));
  const ports = written.map((port) => {
    if (!isAssigned(port) || port.hostPort) return port;
    const inPod = [...unclaimed].find(
      (each) => each.protocol === port.protocol && each.containerPort === (port.containerPort ?? each.hostPort),
    );
    return inPod && unclaimed.delete(inPod) ? { ...port, ...inPod } : undefined;
  });
  return ports.every((port) => port !== undefined) ? ports : undefined;
}

/** Nothing if it has yet to be given its ports. */
export function runningPorts(object: KubeObject, podPorts: PodPort[] = []): Port[] | undefined {
  const written = writtenPorts(object);
  const shown = shownPorts(object);
  if (!arePortsInDoubt(object)) {
    return shown.length === 0 && written.some(({ protocol }) => protocol === "TCPUDP") ? undefined : written;
  }
  const halves = split(written);
  if (shown.length === 0) return fromPodAlone(halves, podPorts);
  const unwritten: Port = { portPolicy: "Dynamic", range: "default", protocol: "UDP", container: "" };
  return shown.map(({ name, port: number }, index) => {
    const port = halves.find((each) => name && each.name === name) ?? halves[index] ?? unwritten;
    return withNumber({ ...port, ...(name && { name }) }, number, podPorts);
  });
}

/** Every number that it may hold on its node, for a server that is left alone. */
export const hostPortsOf = (object: KubeObject): number[] => [
  ...z
    .array(z.object({ hostPort: z.int().optional() }))
    .catch([])
    .parse(object.spec?.ports)
    .flatMap(({ hostPort }) => hostPort ?? []),
  ...shownPorts(object).flatMap(({ port }) => port || []),
];
