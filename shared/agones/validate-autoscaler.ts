// Agones's rules for a FleetAutoscaler that its schema cannot state.
import { z } from "zod";
import { messageOf } from "../support/errors.ts";
import { escapeInvisible, quote } from "../support/quote.ts";
import { getOwn } from "../support/records.ts";
import { availabilityTargetIn, HIGHEST_TARGET_PERCENT, LOWEST_TARGET_PERCENT } from "./autoscaler-annotations.ts";
import {
  type AutoscalerSpec,
  type Endpoint,
  plainPoliciesOf,
  type ScalingPolicy,
  type Schedule,
} from "./autoscaler-spec.ts";
import { type Cause, checkDnsLabel, checkName, invalid, required } from "./metadata.ts";
import { AVAILABILITY_TARGET_ANNOTATION, SCALE_DOWN_DELAY_ANNOTATION } from "./names.ts";
import { checkStartCron, durationMs } from "./schedule.ts";
import type { Metadata, StringMap } from "./specs.ts";
import { checkZone } from "./time-zones.ts";
import { checkCaBundle, checkServerCount } from "./validate.ts";

export const MAX_CHAIN_ENTRIES = 64;

const timeSchema = z.iso.datetime({ offset: true });

interface Finding extends Cause {
  /** The object is accepted all the same. */
  isWarning?: true;
  /** The policy gives a usable size in spite of it, so inside a schedule it is only a warning. */
  isHarmless?: true;
}

const warning = (cause: Cause): Finding => ({ ...cause, isWarning: true });
const harmless = (cause: Cause): Finding => ({ ...cause, isHarmless: true });

/** `unit` ends the names of the two bounds, as in `minReplicas`. */
function* checkBuffer(
  path: string,
  size: number | string,
  { min, max, unit }: { min: bigint; max: bigint; unit: "Replicas" | "Capacity" },
): Generator<Finding> {
  const minPath = `${path}.min${unit}`;
  const maxPath = `${path}.max${unit}`;
  if (min > max) yield harmless(invalid(minPath, `must not be more than max${unit}`));
  if (typeof size === "string") {
    if (!/^0?[1-9]%$|^[1-9]\d%$/.test(size)) {
      const cause = invalid(`${path}.bufferSize`, `${quote(size)} must be a whole number, or from 1% to 99%`);
      yield size === "0%" ? harmless(cause) : cause;
    }
    if (min < 1n) {
      yield harmless(invalid(minPath, "must be at least 1 with a percentage; to scale from zero, set bufferSize to 0"));
    }
  } else if (size < 0) {
    yield invalid(`${path}.bufferSize`, "must not be negative");
  } else {
    if (max < size) yield harmless(invalid(maxPath, "must be at least bufferSize"));
    if (min !== 0n && min < size) yield harmless(invalid(minPath, "must be 0, or at least bufferSize"));
  }
}

function* checkEndpoint({ url, service, caBundle }: Endpoint, path: string): Generator<Cause> {
  if (url && service) yield invalid(`${path}.url`, "give either url or service");
  if (!url && !service) yield required(`${path}.url`, "give either url or service");
  // The message does not quote the URL, as it may hold a credential.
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
    if (text && !timeSchema.safeParse(text).success)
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
  // Agones does not compare the fields of a policy inside a schedule, so it accepts these faults there.
  for (const finding of checkPolicy(policy, `${path}.policy`)) yield finding.isHarmless ? warning(finding) : finding;
}

function* checkPolicy(policy: ScalingPolicy, parent: string): Generator<Finding> {
  const block = policy.type.toLowerCase();
  const path = `${parent}.${block}`;
  if (getOwn<unknown>(policy, block) === undefined)
    return yield required(path, `is required with the type ${policy.type}`);
  switch (policy.type) {
    case "Buffer": {
      const { bufferSize, minReplicas, maxReplicas } = policy.buffer;
      yield* checkServerCount(bufferSize, `${path}.bufferSize`);
      yield* checkServerCount(minReplicas, `${path}.minReplicas`);
      return yield* checkBuffer(path, bufferSize, {
        min: BigInt(minReplicas),
        max: BigInt(maxReplicas),
        unit: "Replicas",
      });
    }
    case "Counter":
    case "List": {
      const { key, bufferSize, minCapacity, maxCapacity } = policy.type === "List" ? policy.list : policy.counter;
      if (!key) yield required(`${path}.key`, "is required");
      return yield* checkBuffer(path, bufferSize, {
        min: BigInt(minCapacity),
        max: BigInt(maxCapacity),
        unit: "Capacity",
      });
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

const findingsIn = (policy: ScalingPolicy): Finding[] => [...checkPolicy(policy, "spec.policy")];
const asCause = ({ path, type, message }: Finding): Cause => ({ path, type, message });

function* checkAvailabilityTarget(annotations: StringMap, policy: ScalingPolicy | undefined): Generator<Cause> {
  const text = getOwn(annotations, AVAILABILITY_TARGET_ANNOTATION);
  if (text === undefined) return;
  const path = `metadata.annotations["${AVAILABILITY_TARGET_ANNOTATION}"]`;
  if (availabilityTargetIn(annotations) === undefined) {
    const range = `from ${LOWEST_TARGET_PERCENT}% to ${HIGHEST_TARGET_PERCENT}%`;
    yield invalid(path, `must be a percentage ${range}, such as "99%", not ${quote(text)}`);
  }
  if (policy && !plainPoliciesOf(policy).some(({ type }) => type === "Buffer")) {
    yield invalid(path, "needs a Buffer policy");
  }
}

export function* checkAutoscaler({ annotations }: Metadata, { fleetName, policy }: AutoscalerSpec): Generator<Cause> {
  yield* checkName(fleetName, "spec.fleetName");
  const delay = getOwn(annotations, SCALE_DOWN_DELAY_ANNOTATION);
  const delayPath = `metadata.annotations["${SCALE_DOWN_DELAY_ANNOTATION}"]`;
  yield* checkDuration(delay, delayPath);
  if (delay?.startsWith("-")) yield invalid(delayPath, "must not be negative");
  const errors = findingsIn(policy).filter(({ isWarning }) => !isWarning);
  yield* errors.map(asCause);
  // A policy with an error may lack a block.
  yield* checkAvailabilityTarget(annotations, errors.length === 0 ? policy : undefined);
}

export const autoscalerWarnings = ({ policy }: AutoscalerSpec): Cause[] =>
  findingsIn(policy)
    .filter(({ isWarning }) => isWarning)
    .map(asCause);
