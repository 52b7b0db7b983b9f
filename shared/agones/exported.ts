// What `get` prints holds values that the system chose. Applying it again asks only for what a user could have.

import { isRecord } from "../support/json.ts";
import {
  BASELINE_ANNOTATION,
  ERRORED_AT_ANNOTATION,
  LAST_ALLOCATED_ANNOTATION,
  LAST_APPLIED_ANNOTATION,
} from "./names.ts";

const RECORDED_ANNOTATIONS = [
  LAST_APPLIED_ANNOTATION,
  BASELINE_ANNOTATION,
  "agones.dev/ready-container-id",
  LAST_ALLOCATED_ANNOTATION,
  ERRORED_AT_ANNOTATION,
];

type Fields = Record<string, unknown>;

/** Undoes the split of a TCPUDP port, so that a new server gets one number for both halves. */
function rejoined(ports: Fields[]): Fields[] {
  const udpByName = new Map(ports.filter((port) => port.protocol === "UDP").map((port) => [port.name, port]));
  const absorbed = new Set<Fields>();
  const joined = ports.map((port) => {
    if (port.protocol !== "TCP" || typeof port.name !== "string" || !port.name.endsWith("-tcp")) return port;
    const name = port.name.slice(0, -"-tcp".length);
    const udp = udpByName.get(`${name}-udp`);
    const shared = ["portPolicy", "range", "container", "containerPort", "hostPort"];
    if (!udp || !port.hostPort || shared.some((field) => port[field] !== udp[field])) return port;
    absorbed.add(udp);
    return { ...port, name, protocol: "TCPUDP" };
  });
  return joined.filter((port) => !absorbed.has(port));
}

function unassigned(port: Fields): Fields {
  if (port.portPolicy === "Passthrough") return { ...port, hostPort: null, containerPort: null };
  return port.portPolicy === "Dynamic" ? { ...port, hostPort: null } : port;
}

export function withoutAssignedValues(value: unknown): unknown {
  if (!isRecord(value) || !isRecord(value.metadata)) return value;
  const { kind, spec, status } = value;
  const metadata = { ...value.metadata };
  if (isRecord(metadata.annotations)) {
    const kept = Object.entries(metadata.annotations).filter(([key]) => !RECORDED_ANNOTATIONS.includes(key));
    metadata.annotations = Object.fromEntries(kept);
  }
  const printed = kind === "GameServer" && Boolean(metadata.uid || (isRecord(status) && status.state));
  if (!printed || !isRecord(spec) || !Array.isArray(spec.ports) || !spec.ports.every(isRecord)) {
    return { ...value, metadata };
  }
  return { ...value, metadata, spec: { ...spec, ports: rejoined(spec.ports).map(unassigned) } };
}
