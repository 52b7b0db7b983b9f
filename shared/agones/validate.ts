// Agones's rules across fields. They see specs whose structure is valid and whose defaults are applied.
import { z } from "zod";
import { quote } from "../support/quote.ts";
import { getOwn } from "../support/records.ts";
import { withDefaults } from "./defaults.ts";
import { type Cause, checkMetadata, checkNamespace, invalid, required } from "./metadata.ts";
import { DEV_ADDRESS_ANNOTATION, DEV_SWITCHES, MAX_REPLICAS } from "./names.ts";
import { checkProbe } from "./probe-annotations.ts";
import { sizeRefusal } from "./server-size.ts";
import type {
  AllocationPolicySpec,
  FleetSpec,
  GameServerSetSpec,
  GameServerSpec,
  Metadata,
  Port,
  TemplateSpec,
} from "./specs.ts";
import { formatPath } from "./structure.ts";
import { checkPodTemplate } from "./validate-pod.ts";

const MAX_KEYS = 1000;

function* checkAtMost(size: number, limit: number, path: string): Generator<Cause> {
  if (size > limit) yield { path, type: "FieldValueTooMany", message: `has ${size} entries; the limit is ${limit}` };
}

/** A percentage passes: it is a share of a number that has been checked. */
export function* checkServerCount(count: number | string | undefined, path: string): Generator<Cause> {
  if (typeof count !== "number" || count <= MAX_REPLICAS) return;
  yield invalid(path, `must be at most ${MAX_REPLICAS}, the most servers that a fleet may have`);
}

function* checkSize(
  { labels, annotations }: Metadata,
  { counters, lists }: TemplateSpec,
  path: string,
): Generator<Cause> {
  const message = sizeRefusal({}, { labels, annotations, counters, lists });
  if (message) yield { path, type: "FieldValueTooLong", message };
}

function* checkCountersAndLists({ counters = {}, lists = {} }: GameServerSpec, path: string): Generator<Cause> {
  yield* checkAtMost(Object.keys(counters).length, MAX_KEYS, `${path}.counters`);
  yield* checkAtMost(Object.keys(lists).length, MAX_KEYS, `${path}.lists`);
  for (const [name, { values }] of Object.entries(lists)) {
    const at = `${path}.${formatPath(["lists", name, "values"])}`;
    const seen = new Set<string>();
    for (const [index, value] of values.entries()) {
      if (seen.has(value)) {
        yield { path: `${at}[${index}]`, type: "FieldValueDuplicate", message: `${quote(value)} is listed twice` };
      }
      seen.add(value);
    }
  }
}

/** The limit is a setting, so it is checked only when an object comes in, and never on one that is stored. */
export function* checkListSizes({ lists = {} }: TemplateSpec, maxItems: number, path: string): Generator<Cause> {
  for (const [name, { capacity, values }] of Object.entries(lists)) {
    const at = `${path}.${formatPath(["lists", name])}`;
    if (Number(capacity) > maxItems) yield invalid(`${at}.capacity`, `must be at most ${maxItems}, not ${capacity}`);
    yield* checkAtMost(values.length, maxItems, `${at}.values`);
  }
}

function* checkPortNumbers({ portPolicy, containerPort, hostPort }: Port, path: string): Generator<Cause> {
  if (containerPort === undefined && (portPolicy === "Dynamic" || portPolicy === "Static")) {
    yield required(`${path}.containerPort`, `is required with the ${portPolicy} port policy`);
  }
  if (containerPort !== undefined && portPolicy === "Passthrough") {
    yield required(`${path}.containerPort`, "must be left out with the Passthrough port policy, which chooses it");
  }
  if (hostPort !== undefined && (portPolicy === "Dynamic" || portPolicy === "Passthrough")) {
    const message = `must be left out with the ${portPolicy} port policy; for a fixed port, set portPolicy: Static`;
    yield { path: `${path}.hostPort`, type: "FieldValueForbidden", message };
  }
}

function* checkServerSpec(spec: GameServerSpec, path: string): Generator<Cause> {
  const { containers, initContainers = [] } = spec.template.spec;
  const names = containers.map(({ name }) => name);
  if (spec.container === "" && names.length > 1) {
    yield required(`${path}.container`, "is required with several containers, to say which one is the game");
  }
  if (names.length > 0 && !names.includes(spec.container)) {
    yield invalid(`${path}.container`, `the template has no container ${quote(spec.container)}`);
  }
  const sidecars = initContainers.filter(({ restartPolicy }) => restartPolicy === "Always").map(({ name }) => name);
  const longRunning = new Set([...names, ...sidecars]);
  for (const [index, port] of spec.ports.entries()) {
    yield* checkPortNumbers(port, `${path}.ports[${index}]`);
    if (port.container && !longRunning.has(port.container)) {
      const message = `${quote(port.container)} is neither a container nor an init container with restartPolicy: Always`;
      yield invalid(`${path}.ports[${index}].container`, message);
    }
  }
  yield* checkCountersAndLists(spec, path);
  yield* checkPodTemplate(spec.template, `${path}.template`);
}

const ipAddressSchema = z.union([z.ipv4(), z.ipv6()]);

function* checkDevServer(address: string, spec: GameServerSpec): Generator<Cause> {
  if (!ipAddressSchema.safeParse(address).success) {
    const path = formatPath(["metadata", "annotations", DEV_ADDRESS_ANNOTATION]);
    yield invalid(path, `${quote(address)} is not an IP address`);
  }
  for (const [index, { portPolicy, hostPort }] of spec.ports.entries()) {
    const at = `spec.ports[${index}]`;
    if (portPolicy !== "Static") yield required(`${at}.portPolicy`, `must be Static with ${DEV_ADDRESS_ANNOTATION}`);
    if (hostPort === undefined) yield required(`${at}.hostPort`, `is required with ${DEV_ADDRESS_ANNOTATION}`);
  }
  yield* checkCountersAndLists(spec, "spec");
  yield* checkMetadata(spec.template.metadata, "spec.template.metadata");
}

export function* checkGameServer(metadata: Metadata, spec: GameServerSpec): Generator<Cause> {
  const { annotations } = metadata;
  const address = getOwn(annotations, DEV_ADDRESS_ANNOTATION);
  yield* checkDevSwitches(annotations, "metadata");
  yield* address === undefined ? checkServerSpec(spec, "spec") : checkDevServer(address, spec);
  yield* checkProbe(annotations, spec, "");
  yield* checkSize(metadata, spec, "spec");
}

export function* checkSet({ template, allocationOverflow }: GameServerSetSpec): Generator<Cause> {
  yield* checkMetadata(allocationOverflow, "spec.allocationOverflow");
  yield* checkMetadata(template.metadata, "spec.template.metadata");
  yield* checkDevSwitches(template.metadata.annotations, "spec.template.metadata");
  const spec = withDefaults(template.spec);
  yield* checkServerSpec(spec, "spec.template.spec");
  yield* checkProbe(template.metadata.annotations, spec, "spec.template.");
  yield* checkSize(template.metadata, template.spec, "spec.template");
}

export function* checkFleet(spec: FleetSpec): Generator<Cause> {
  for (const [field, step] of Object.entries(spec.strategy.rollingUpdate ?? {})) {
    const isValid = typeof step === "number" ? step >= 1 : /^0?([1-9]\d?)%?$/.test(step);
    if (isValid) continue;
    const shown = typeof step === "number" ? step : quote(step);
    const message = `must be a number from 1, or a percentage from 1% to 99%, not ${shown}`;
    yield invalid(`spec.strategy.rollingUpdate.${field}`, message);
  }
  yield* checkServerCount(spec.strategy.rollingUpdate?.maxSurge, "spec.strategy.rollingUpdate.maxSurge");
  yield* checkSet(spec);
}

const HOST_AND_PORT = /^([\w.-]+|\[[\da-fA-F:.]+\])(?::(\d{1,5}))?$/;
const SECRET_NAME = /^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$/;

export function* checkCaBundle(base64: string | undefined, path: string): Generator<Cause> {
  if (!base64) return;
  const isPem =
    /^[\w+/=\s-]+$/.test(base64) &&
    /-BEGIN CERTIFICATE-.+-END CERTIFICATE-/s.test(Buffer.from(base64, "base64").toString());
  if (!isPem) yield invalid(path, "must be a PEM certificate, encoded in base64");
}

export function* checkAllocationPolicy({ connectionInfo }: AllocationPolicySpec): Generator<Cause> {
  if (!connectionInfo) return;
  const { allocationEndpoints, namespace, secretName, serverCa } = connectionInfo;
  const path = "spec.connectionInfo";
  if (namespace) yield* checkNamespace(namespace, `${path}.namespace`);
  if (allocationEndpoints?.length === 0)
    yield invalid(`${path}.allocationEndpoints`, "needs an endpoint; leave it out to mean this cluster");
  for (const [index, endpoint] of (allocationEndpoints ?? []).entries()) {
    const [, host, port = "443"] = HOST_AND_PORT.exec(endpoint) ?? [];
    if (host && Number(port) > 0 && Number(port) < 65_536) continue;
    yield invalid(`${path}.allocationEndpoints[${index}]`, `${quote(endpoint)} is not HOST or HOST:PORT`);
  }
  if (secretName && !SECRET_NAME.test(secretName))
    yield invalid(`${path}.secretName`, `${quote(secretName)} is not the name of a Secret`);
  yield* checkCaBundle(serverCa, `${path}.serverCa`);
}

export function* checkDevSwitches(annotations: Record<string, string | null>, path: string): Generator<Cause> {
  for (const key of DEV_SWITCHES) {
    const value = getOwn(annotations, key);
    if (typeof value !== "string" || /^(true|false)$/i.test(value)) continue;
    yield invalid(`${path}.${formatPath(["annotations", key])}`, `must be "true" or "false", not ${quote(value)}`);
  }
}
