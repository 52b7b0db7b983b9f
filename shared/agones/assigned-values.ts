// What `get` prints holds values that the system assigned, such as host ports. They are taken out before it is applied
// again, which leaves only what a user could have written.

import { isRecord } from "../support/json.ts";
import {
  BASELINE_ANNOTATION,
  ERRORED_AT_ANNOTATION,
  LAST_ALLOCATED_ANNOTATION,
  LAST_APPLIED_ANNOTATION,
} from "./names.ts";

const SYSTEM_ANNOTATIONS = [
  LAST_APPLIED_ANNOTATION,
  BASELINE_ANNOTATION,
  "agones.dev/ready-container-id",
  LAST_ALLOCATED_ANNOTATION,
  ERRORED_AT_ANNOTATION,
];

type Fields = Record<string, unknown>;

const SHARED_BY_HALVES = ["portPolicy", "range", "container", "containerPort", "hostPort"];

/** Undoes the split of a TCPUDP port, so that a new server gets one number for both halves. */
function joinTcpUdp(ports: Fields[]): Fields[] {
  const udpByName = new Map(ports.filter((port) => port.protocol === "UDP").map((port) => [port.name, port]));
  const joinedUdpHalves = new Set<Fields>();
  const joined = ports.map((port) => {
    if (port.protocol !== "TCP" || typeof port.name !== "string" || !port.name.endsWith("-tcp")) return port;
    const name = port.name.slice(0, -"-tcp".length);
    const udp = udpByName.get(`${name}-udp`);
    if (!udp || !port.hostPort || SHARED_BY_HALVES.some((field) => port[field] !== udp[field])) return port;
    joinedUdpHalves.add(udp);
    return { ...port, name, protocol: "TCPUDP" };
  });
  return joined.filter((port) => !joinedUdpHalves.has(port));
}

function withoutAssignedNumbers(port: Fields): Fields {
  if (port.portPolicy === "Passthrough") return { ...port, hostPort: null, containerPort: null };
  return port.portPolicy === "Dynamic" ? { ...port, hostPort: null } : port;
}

export function withoutAssignedValues(value: unknown): unknown {
  if (!isRecord(value) || !isRecord(value.metadata)) return value;
  const { kind, spec, status } = value;
  const metadata = { ...value.metadata };
  if (isRecord(metadata.annotations)) {
    const kept = Object.entries(metadata.annotations).filter(([key]) => !SYSTEM_ANNOTATIONS.includes(key));
    metadata.annotations = Object.fromEntries(kept);
  }
  const isPrintedServer = kind === "GameServer" && Boolean(metadata.uid || (isRecord(status) && status.state));
  if (!isPrintedServer || !isRecord(spec) || !Array.isArray(spec.ports) || !spec.ports.every(isRecord)) {
    return { ...value, metadata };
  }
  return { ...value, metadata, spec: { ...spec, ports: joinTcpUdp(spec.ports).map(withoutAssignedNumbers) } };
}
