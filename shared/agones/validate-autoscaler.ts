import { z } from "zod";
import { messageOf } from "../support/errors.ts";
import { escapeInvisible, quote } from "../support/quote.ts";
import { own } from "../support/records.ts";
import type { AutoscalerSpec, Endpoint, ScalingPolicy, Schedule } from "./autoscaler-spec.ts";
import { durationMs } from "./duration.ts";
import { type Cause, checkDnsLabel, checkName, invalid, required } from "./metadata.ts";
import { SCALE_DOWN_DELAY_ANNOTATION } from "./names.ts";
import { checkStartCron } from "./schedule.ts";
import type { Metadata } from "./specs.ts";
import { checkZone } from "./time-zones.ts";
import { checkServerCount } from "./validate.ts";
import { checkCaBundle } from "./validate-policy.ts";

export const MAX_CHAIN_ENTRIES = 64;

const time = z.iso.datetime({ offset: true });

/** `mild`: the policy gives a sound size all the same. `warning`: it is taken. */
type Finding = Cause & { mild?: true; warning?: true };
const warning = (cause: Cause): Finding => ({ ...cause, warning: true });
const mild = (cause: Cause): Finding => ({ ...cause, mild: true });

function* checkBuffer(path: string, size: number | string, [min, max]: bigint[], unit: string): Generator<Finding> {
  if (min === undefined || max === undefined) return;
  const minPath = `${path}.min${unit}`;
  const maxPath = `${path}.max${unit}`;
  if (min > max) yield mild(invalid(minPath, `must not be more than max${unit}`));
  if (typeof size === "string") {
    if (!/^0?[1-9]%$|^[1-9]\d%$/.test(size)) {
      const cause = invalid(`${path}.bufferSize`, `${quote(size)} must be a whole number, or from 1% to 99%`);
      yield size === "0%" ? mild(cause) : cause;
    }
    if (min < 1n) {
      yield mild(invalid(minPath, "must be at least 1 with a percentage, or the fleet could never leave 0"));
    }
  } else if (size < 1) {
    const cause = invalid(`${path}.bufferSize`, "must be at least 1");
    yield size === 0 ? mild(cause) : cause;
  } else {
    if (max < size) yield mild(invalid(maxPath, "must be at least bufferSize"));
    if (min !== 0n && min < size) yield mild(invalid(minPath, "must be 0, or at least bufferSize"));
  }
}

function* checkEndpoint({ url, service, caBundle }: Endpoint, path: string): Generator<Cause> {
  if (Boolean(url) === Boolean(service)) yield (url ? invalid : required)(`${path}.url`, "give either url or service");
  // The text is not repeated, as it may hold a credential.
  if (url && !/^https?:$/.test(URL.parse(url)?.protocol ?? ""))
    yield invalid(`${path}.url`, "must be an http or https URL");
  if (service && !service.name) yield required(`${path}.service.name`, "is required");
  for (const field of ["name", "namespace"] as const) {
    if (service?.[field]) yield* checkDnsLabel(service[field], `${path}.service.${field}`);
  }
  yield* checkCaBundle(caBundle, `${path}.caBundle`);
}

function* checkDuration(text: string | undefined, path: string): Generator<Cause> {
  if (text && durationMs(text) === undefined)
    yield invalid(path, `${quote(text)} is not a duration, such as 90s or 2h45m`);
}

/** `read` throws if the text is wrong, and returns a warning if it has one. */
function* checkByReading(path: string, read: () => string | undefined): Generator<Finding> {
  try {
    const message = read();
    if (message) yield warning(invalid(path, message));
  } catch (error) {
    yield invalid(path, escapeInvisible(messageOf(error).slice(0, 200)));
  }
}

function* checkSchedule({ between = {}, activePeriod = {}, policy }: Schedule, path: string): Generator<Finding> {
  for (const [field, text] of Object.entries(between)) {
    if (text && !time.safeParse(text).success)
      yield invalid(`${path}.between.${field}`, `${quote(text)} is not a time, such as 2026-03-01T18:30:00Z`);
  }
  if (Date.parse(between.end ?? "") < Date.parse(between.start ?? ""))
    yield invalid(`${path}.between.end`, "is before start");
  const { timezone, startCron, duration } = activePeriod;
  yield* checkDuration(duration, `${path}.activePeriod.duration`);
  if (duration && (durationMs(duration) ?? 0) < 0) {
    yield warning(invalid(`${path}.activePeriod.duration`, "is negative"));
  }
  if (timezone) yield* checkByReading(`${path}.activePeriod.timezone`, () => checkZone(timezone));
  if (startCron) yield* checkByReading(`${path}.activePeriod.startCron`, () => checkStartCron(startCron));
  // Agones compares no fields of a schedule's own policy.
  for (const finding of checkPolicy(policy, `${path}.policy`)) yield finding.mild ? warning(finding) : finding;
}

function* checkPolicy(policy: ScalingPolicy, parent: string): Generator<Finding> {
  const block = policy.type.toLowerCase();
  const path = `${parent}.${block}`;
  if (own<unknown>(policy, block) === undefined)
    return yield required(path, `is required with the type ${policy.type}`);
  switch (policy.type) {
    case "Buffer": {
      const { bufferSize, minReplicas, maxReplicas } = policy.buffer;
      yield* checkServerCount(bufferSize, `${path}.bufferSize`);
      yield* checkServerCount(minReplicas, `${path}.minReplicas`);
      return yield* checkBuffer(path, bufferSize, [minReplicas, maxReplicas].map(BigInt), "Replicas");
    }
    case "Counter":
    case "List": {
      const { key, bufferSize, minCapacity, maxCapacity } = policy.type === "List" ? policy.list : policy.counter;
      if (!key) yield required(`${path}.key`, "is required");
      return yield* checkBuffer(path, bufferSize, [minCapacity, maxCapacity].map(BigInt), "Capacity");
    }
    case "Webhook":
      return yield* checkEndpoint(policy.webhook, path);
    case "Wasm":
      if (!/^([\da-f]{64})?$/i.test(policy.wasm.hash ?? ""))
        yield invalid(`${path}.hash`, "must be a SHA-256 in 64 hex digits");
      return yield* checkEndpoint(policy.wasm.from.url, `${path}.from.url`);
    case "Schedule":
      return yield* checkSchedule(policy.schedule, path);
    case "Chain":
      if (policy.chain.length === 0) yield warning(invalid(path, "is empty, so the fleet is never scaled"));
      if (policy.chain.length > MAX_CHAIN_ENTRIES) {
        return yield invalid(path, `may have ${MAX_CHAIN_ENTRIES} entries at most`);
      }
      for (const [index, entry] of policy.chain.entries()) {
        if (policy.chain.findIndex(({ id }) => id === entry.id) < index)
          yield invalid(`${path}[${index}].id`, `${quote(entry.id)} is used twice`);
        yield* checkPolicy(entry, `${path}[${index}]`);
      }
  }
}

const causesIn = (policy: ScalingPolicy, warnings: boolean): Cause[] =>
  [...checkPolicy(policy, "spec.policy")]
    .filter(({ warning = false }) => warning === warnings)
    .map(({ path, type, message }) => ({ path, type, message }));

export function* checkAutoscaler({ annotations }: Metadata, { fleetName, policy }: AutoscalerSpec): Generator<Cause> {
  yield* checkName(fleetName, "spec.fleetName");
  const delay = own(annotations, SCALE_DOWN_DELAY_ANNOTATION);
  const delayPath = `metadata.annotations["${SCALE_DOWN_DELAY_ANNOTATION}"]`;
  yield* checkDuration(delay, delayPath);
  if (delay?.startsWith("-")) yield invalid(delayPath, "must not be negative");
  yield* causesIn(policy, false);
}

export const autoscalerWarnings = ({ policy }: AutoscalerSpec): Cause[] => causesIn(policy, true);
