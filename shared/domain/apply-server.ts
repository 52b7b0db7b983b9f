// Applying a GameServer that exists. It may hold a match, so a manifest changes only the labels and annotations that
// neither the game, an allocation nor Matchyard may have set.
import { checkAnnotationSize } from "../agones/metadata.ts";
import {
  DEV_ADDRESS_ANNOTATION,
  DEV_SWITCHES,
  LAST_ALLOCATED_ANNOTATION,
  PROBE_ANNOTATIONS,
  SDK_VERSION_ANNOTATION,
} from "../agones/names.ts";
import { sizeRefusal } from "../agones/server-size.ts";
import type { GameServerSpec, Metadata, Port, StringMap } from "../agones/specs.ts";
import { compareText, getOwn, sameValue } from "../support/records.ts";
import type { GameServer } from "./entities.ts";
import type { Event } from "./events.ts";
import { devAddress, isDevServer } from "./game-server.ts";

/** The result of applying one manifest. */
export type ApplyOutcome = { events: Event[]; warnings?: string[] } | { refused: { path: string; message: string } };

/** These keys belong to the SDK or to Matchyard, which writes owners' names and time stamps under them. */
const isManaged = (key: string): boolean => key.startsWith("agones.dev/") && !DEV_SWITCHES.includes(key);

/** Recycling a dev server removes all that allocations wrote, including the last-allocated annotation. */
const mayHoldAllocationMetadata = (server: GameServer): boolean =>
  server.allocations > 0 && (!isDevServer(server) || Object.hasOwn(server.annotations, LAST_ALLOCATED_ANNOTATION));

const splitTcpUdp = (port: Port): Port[] =>
  port.protocol === "TCPUDP"
    ? [
        { ...port, name: `${port.name ?? ""}-tcp`, protocol: "TCP" },
        { ...port, name: `${port.name ?? ""}-udp`, protocol: "UDP" },
      ]
    : [port];

/** `get` prints a TCPUDP port as two, so both spellings must compare equal. */
const comparableSpec = (spec: GameServerSpec): Record<string, unknown> => ({
  ...spec,
  ports: spec.ports.flatMap(splitTcpUdp).sort((a, b) => compareText(a.name ?? "", b.name ?? "")),
});

/**
 * State does not say which keys an allocation wrote. So once there has been one, a key that exists is left alone:
 * putting back a label such as `available: "true"` would offer a running match to the next request.
 */
function metadataPatch(server: GameServer, current: StringMap, wanted: StringMap) {
  const mayBeFromAllocation = (key: string) => mayHoldAllocationMetadata(server) && !DEV_SWITCHES.includes(key);
  const changes: [string, string | null][] = [];
  const kept: string[] = [];
  for (const [key, value] of Object.entries(wanted)) {
    const present = getOwn(current, key);
    if (present === value || key === SDK_VERSION_ANNOTATION || key === DEV_ADDRESS_ANNOTATION) continue;
    if (isManaged(key) || (mayBeFromAllocation(key) && present !== undefined)) kept.push(key);
    else changes.push([key, value]);
  }
  // The member of a set has keys from its template, so only a server without a set loses those that are left out.
  const removable = server.owner ? [] : Object.keys(current);
  for (const key of removable) {
    if (!isManaged(key) && !mayBeFromAllocation(key) && !Object.hasOwn(wanted, key)) changes.push([key, null]);
  }
  const after = Object.entries({ ...current, ...Object.fromEntries(changes) });
  return {
    patch: changes.length > 0 ? Object.fromEntries(changes) : undefined,
    after: Object.fromEntries(after.filter((entry): entry is [string, string] => entry[1] !== null)),
    kept,
  };
}

const IMMUTABLE = "cannot change on an existing GameServer; delete the server and apply again, or use a Fleet";

/** These are warnings and not refusals, because Agones accepts such a change, though it never reaches the Pod. */
function immutableFieldWarnings(server: GameServer, { annotations }: Metadata, spec: GameServerSpec): string[] {
  const before = comparableSpec(server.spec);
  const after = comparableSpec(spec);
  const changed = Object.keys({ ...before, ...after }).filter((field) => !sameValue(before[field], after[field]));
  const paths = changed.map((field) => `spec.${field}`);
  if (getOwn(annotations, DEV_ADDRESS_ANNOTATION) !== devAddress(server)) {
    paths.push(`metadata.annotations["${DEV_ADDRESS_ANNOTATION}"]`);
  }
  const changesProbe = PROBE_ANNOTATIONS.some((key) => getOwn(annotations, key) !== getOwn(server.probe, key));
  if (changesProbe) paths.push("the probe");
  return paths.map((path) => `${path} was left as it is: it ${IMMUTABLE}`);
}

export function reapplyServer(server: GameServer, metadata: Metadata, spec: GameServerSpec): ApplyOutcome {
  const labels = metadataPatch(server, server.labels, metadata.labels);
  const annotations = metadataPatch(server, server.annotations, metadata.annotations);
  const [tooLarge] = annotations.patch ? checkAnnotationSize(annotations.after) : [];
  if (tooLarge) return { refused: { path: tooLarge.path, message: `with those it has, ${tooLarge.message}` } };
  const message = sizeRefusal(server, { ...server, labels: labels.after, annotations: annotations.after });
  if (message) return { refused: { path: "metadata", message } };
  const kept = [
    ...labels.kept.map((key) => `label "${key}"`),
    ...annotations.kept.map((key) => `annotation "${key}"`),
  ].map((what) => `${what} was left as it is, because the game, an allocation or Matchyard may have set it`);
  const warnings = [...immutableFieldWarnings(server, metadata, spec), ...kept];
  if (!labels.patch && !annotations.patch) return { events: [], warnings };
  const patches = {
    ...(labels.patch && { labels: labels.patch }),
    ...(annotations.patch && { annotations: annotations.patch }),
  };
  return { events: [{ type: "MetadataChanged", entity: server.key, ...patches }], warnings };
}
