// What a server's probe is to do. It goes by the annotations that the server was created with, and by no later ones.
import { ALLOCATE_ON_JOIN_ANNOTATION, END_WHEN_EMPTY_ANNOTATION, JOIN_TIME_ANNOTATION } from "../agones/names.ts";
import { probedPortIndex, probeProtocolIn, probeTimeIn } from "../agones/probe-annotations.ts";
import type { Port } from "../agones/specs.ts";
import { getOwn } from "../support/records.ts";
import type { GameServer } from "./entities.ts";

const DEFAULT_JOIN_MS = 60_000;

export interface Probe {
  /** `port`, `teeworlds`, or one of gamedig's protocols. */
  protocol: string;
  transport: Port["protocol"];
  /** The game listens on the first in a pod's own network, and on the second if it shares the machine's. */
  ports: { container: number; host: number };
  /** An Allocated server that has been empty for this long has finished its match. */
  emptyMs?: number;
  /** How long a player may take from the allocation to the server. */
  joinMs: number;
  allocatesOnJoin: boolean;
}

/** Undefined for a server without a probe, and until it has its ports. */
export function probeOf({ probe: annotations, spec, ports }: GameServer): Probe | undefined {
  const protocol = probeProtocolIn(annotations);
  if (!annotations || !protocol) return undefined;
  // A port keeps its index when it is assigned.
  const index = probedPortIndex(annotations, spec);
  const declared = spec.ports[index];
  const assigned = ports?.[index];
  if (!declared || assigned?.containerPort === undefined) return undefined;
  const container = assigned.containerPort;
  const host = assigned.portPolicy === "None" ? container : (assigned.hostPort ?? container);
  const emptyMs = probeTimeIn(annotations, END_WHEN_EMPTY_ANNOTATION);
  return {
    protocol,
    transport: declared.protocol,
    ports: { container, host },
    ...(emptyMs !== undefined && { emptyMs }),
    joinMs: probeTimeIn(annotations, JOIN_TIME_ANNOTATION) ?? Math.min(emptyMs ?? Infinity, DEFAULT_JOIN_MS),
    allocatesOnJoin: getOwn(annotations, ALLOCATE_ON_JOIN_ANNOTATION)?.toLowerCase() === "true",
  };
}

/**
 * The variables that tell a probed game where to listen: `PORT` for its container's first port, and `PORT_NAME` for
 * each that has a name. Other games get none, since these names may mean something else to them.
 */
export function portVariablesOf(
  { probe, spec, ports = [] }: GameServer,
  numberOf: (port: Port) => number | undefined,
): Map<string, string> {
  const variables = new Map<string, string>();
  if (!probe) return variables;
  for (const [index, { name, container }] of spec.ports.entries()) {
    const number = ports[index] && numberOf(ports[index]);
    if (container !== spec.container || number === undefined) continue;
    if (variables.size === 0) variables.set("PORT", String(number));
    if (name) variables.set(`PORT_${name.toUpperCase().replace(/\W/g, "_")}`, String(number));
  }
  return variables;
}
