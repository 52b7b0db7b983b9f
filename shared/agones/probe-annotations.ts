// The annotations by which a server asks its sidecar to speak for a game that has no SDK.
import { quote } from "../support/quote.ts";
import { getOwn } from "../support/records.ts";
import { closestMatch } from "../support/suggest.ts";
import { type Cause, invalid, required } from "./metadata.ts";
import {
  ALLOCATE_ON_JOIN_ANNOTATION,
  DEV_ADDRESS_ANNOTATION,
  END_WHEN_EMPTY_ANNOTATION,
  JOIN_TIME_ANNOTATION,
  PORT_PROBE,
  PROBE_ANNOTATION,
  PROBE_ANNOTATIONS,
  PROBE_PORT_ANNOTATION,
} from "./names.ts";
import { protocolNamed, usuallyHasQueryPort, whyNoProbe } from "./probe-names.ts";
import { durationMs } from "./schedule.ts";
import type { GameServerSpec, StringMap } from "./specs.ts";
import { formatPath } from "./structure.ts";

const SHORTEST_TIME_MS = 1_000;
const TIME_OPTIONS = [END_WHEN_EMPTY_ANNOTATION, JOIN_TIME_ANNOTATION];
const PLAYER_OPTIONS = [...TIME_OPTIONS, ALLOCATE_ON_JOIN_ANNOTATION];

export function probeProtocolIn(annotations: StringMap | undefined): string | undefined {
  const name = getOwn(annotations, PROBE_ANNOTATION);
  return name === undefined ? undefined : protocolNamed(name);
}

export const countsPlayers = (annotations: StringMap | undefined): boolean =>
  (probeProtocolIn(annotations) ?? PORT_PROBE) !== PORT_PROBE;

/** Undefined if the option is absent or invalid. A bare number means seconds. */
export function probeTimeIn(annotations: StringMap, key: string): number | undefined {
  const text = getOwn(annotations, key)?.replaceAll(" ", "") ?? "";
  const timeMs = durationMs(/^\d+$/.test(text) ? `${text}s` : text);
  return timeMs !== undefined && timeMs >= SHORTEST_TIME_MS ? timeMs : undefined;
}

/** Which of the spec's ports is probed, or -1. By default it is the game container's first. */
export function probedPortIndex(annotations: StringMap, { ports, container }: GameServerSpec): number {
  const wanted = getOwn(annotations, PROBE_PORT_ANNOTATION)?.trim();
  const index =
    wanted === undefined
      ? ports.findIndex((port) => port.container === container)
      : ports.findIndex(({ name, containerPort }) => name === wanted || containerPort === Number(wanted));
  return index === -1 && wanted === undefined && ports.length > 0 ? 0 : index;
}

const pathOf = (metadataPath: string, key: string): string => `${metadataPath}.${formatPath(["annotations", key])}`;

function* checkKeys(annotations: StringMap, path: string): Generator<Cause> {
  const hasProbe = Object.hasOwn(annotations, PROBE_ANNOTATION);
  for (const key of Object.keys(annotations).filter((each) => each.startsWith(PROBE_ANNOTATION))) {
    if (!PROBE_ANNOTATIONS.includes(key)) {
      const options = PROBE_ANNOTATIONS.map((known) => known.slice(PROBE_ANNOTATION.length));
      const meant = closestMatch(key.slice(PROBE_ANNOTATION.length), options);
      const hint =
        meant === undefined ? `use ${PROBE_ANNOTATIONS.join(", ")}` : `did you mean "${PROBE_ANNOTATION}${meant}"?`;
      yield invalid(pathOf(path, key), `is no option of a probe; ${hint}`);
    } else if (!hasProbe) {
      yield invalid(pathOf(path, key), `needs the annotation ${PROBE_ANNOTATION} beside it`);
    }
  }
}

function* checkPlayerOptions(annotations: StringMap, path: string): Generator<Cause> {
  for (const key of PLAYER_OPTIONS) {
    const value = getOwn(annotations, key);
    if (value === undefined) continue;
    const at = pathOf(path, key);
    if (probeProtocolIn(annotations) === PORT_PROBE) {
      yield invalid(at, `needs a query protocol, since the probe "${PORT_PROBE}" cannot count players`);
    } else if (!TIME_OPTIONS.includes(key)) {
      if (!/^(true|false)$/i.test(value)) yield invalid(at, `must be "true" or "false", not ${quote(value)}`);
    } else if (probeTimeIn(annotations, key) === undefined) {
      yield invalid(at, `must be a time of at least 1s, such as "90s" or "5m", not ${quote(value)}`);
    }
  }
}

/** `prefix` leads to the server's `metadata` and `spec`. */
export function* checkProbe(annotations: StringMap, spec: GameServerSpec, prefix: string): Generator<Cause> {
  const path = `${prefix}metadata`;
  yield* checkKeys(annotations, path);
  const name = getOwn(annotations, PROBE_ANNOTATION);
  if (name === undefined) return;
  if (protocolNamed(name) === undefined) yield invalid(pathOf(path, PROBE_ANNOTATION), whyNoProbe(name));
  if (Object.hasOwn(annotations, DEV_ADDRESS_ANNOTATION)) {
    yield invalid(pathOf(path, PROBE_ANNOTATION), "cannot be used on a dev server, since Matchyard does not run it");
  }
  if (spec.ports.length === 0) {
    yield required(`${prefix}spec.ports`, `needs a port for ${PROBE_ANNOTATION} to probe`);
  } else if (probedPortIndex(annotations, spec) === -1) {
    const known = spec.ports.flatMap((port) => port.name ?? port.containerPort ?? []).join(", ");
    const message = `must be the name or containerPort of one of the server's ports (${known}); declare the port first`;
    yield invalid(pathOf(path, PROBE_PORT_ANNOTATION), message);
  }
  yield* checkPlayerOptions(annotations, path);
}

/** Annotations can go in three places of a Fleet, and only one of them counts. */
export function* warnOfMisplacedProbe(annotations: StringMap | undefined, path: string, rightPath: string) {
  for (const key of PROBE_ANNOTATIONS.filter((each) => getOwn(annotations, each) !== undefined)) {
    yield invalid(pathOf(path, key), `has no effect here; move it to ${rightPath}.annotations`);
  }
}

export function* probeWarnings(annotations: StringMap, podAnnotations: StringMap | undefined, prefix: string) {
  const path = `${prefix}metadata`;
  yield* warnOfMisplacedProbe(podAnnotations, `${prefix}spec.template.metadata`, path);
  const name = getOwn(annotations, PROBE_ANNOTATION);
  if (name === undefined || !usuallyHasQueryPort(name) || Object.hasOwn(annotations, PROBE_PORT_ANNOTATION)) return;
  const advice = `if yours does, declare that port and name it in ${PROBE_PORT_ANNOTATION}`;
  yield invalid(pathOf(path, PROBE_ANNOTATION), `${quote(name)} usually has a separate port for queries; ${advice}`);
}
