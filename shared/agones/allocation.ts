// The GameServerAllocation object, and the allocator's REST request and reply that stand for it.
import { z } from "zod";
import { narrowInteger } from "../support/json.ts";
import { type AllocationSpec, allocationSchema, checkAllocationSpec, specWithDefaults } from "./allocation-spec.ts";
import { stringMap } from "./field-schemas.ts";
import { kubeTimestamp } from "./kube-objects.ts";
import { type Cause, checkNamespace } from "./metadata.ts";
import { checkStructure, MAX_CAUSES } from "./structure.ts";

export const ALLOCATION_PATH = "/gameserverallocation";
/** Agones's words, which some matchmakers look for. */
export const NO_CAPACITY = "there is no available GameServer to allocate";
const WHY_ANNOTATION = "matchyard.dev/why-unallocated";

/** With defaults applied and `spec.selectors` filled in. */
export interface GameServerAllocation {
  apiVersion: string;
  kind: string;
  metadata: { namespace: string; name?: string; annotations?: Record<string, string> };
  spec: AllocationSpec;
}

/** `namespace` is used if the object names none. */
export function checkAllocation(
  object: unknown,
  namespace = "default",
): { ok: true; allocation: GameServerAllocation } | { ok: false; causes: Cause[] } {
  const { causes: structural, value } = checkStructure(allocationSchema, object);
  if (!value || structural.length > 0) return { ok: false, causes: structural };
  const { apiVersion, kind, spec = {} } = value;
  const metadata = { ...value.metadata, namespace: value.metadata?.namespace || namespace };
  const causes = [...checkNamespace(metadata.namespace), ...checkAllocationSpec(spec)];
  if (causes.length > 0) return { ok: false, causes: causes.slice(0, MAX_CAUSES) };
  return { ok: true, allocation: { apiVersion, kind, metadata, spec: specWithDefaults(spec) } };
}

/** The body to POST to `ALLOCATION_PATH`. It may hold bigints, so write it with `stringifyJson`. */
export function allocationRequest({ metadata, spec }: GameServerAllocation): Record<string, unknown> {
  const { selectors, multiClusterSetting, ...sameOnTheWire } = spec;
  const gameServerSelectors = selectors.map((selector) => ({
    ...selector,
    gameServerState: selector.gameServerState.toUpperCase(),
  }));
  // On the wire, a policy selector has no expressions.
  const policySelector = multiClusterSetting?.policySelector && {
    matchLabels: multiClusterSetting.policySelector.matchLabels,
  };
  return {
    namespace: metadata.namespace,
    gameServerSelectors,
    ...sameOnTheWire,
    ...(multiClusterSetting && { multiClusterSetting: { ...multiClusterSetting, policySelector } }),
  };
}

const integer = z
  .string()
  .regex(/^\d+$/)
  .transform((digits) => narrowInteger(BigInt(digits)));

const replySchema = z.object({
  gameServerName: z.string(),
  source: z.string(),
  address: z.string(),
  nodeName: z.string(),
  addresses: z.array(z.object({ type: z.string(), address: z.string() })),
  ports: z.array(z.object({ name: z.string(), port: z.int() })),
  metadata: z.object({ labels: stringMap, annotations: stringMap }).optional(),
  counters: z.record(z.string(), z.object({ count: integer, capacity: integer })),
  lists: z.record(z.string(), z.object({ capacity: integer, values: z.array(z.string()) })),
});

export type AllocationStatus = Partial<z.infer<typeof replySchema>> & {
  state: "Allocated" | "UnAllocated" | "Contention";
  gameServerName: string;
  source: string;
};

/** `reply` is the REST reply's JSON. */
export type AllocationOutcome = { reply: unknown } | { state: "UnAllocated" | "Contention"; why: string };

function statusFor(outcome: AllocationOutcome): AllocationStatus {
  if ("state" in outcome) return { state: outcome.state, gameServerName: "", source: "" };
  const { gameServerName, source, ...rest } = replySchema.parse(outcome.reply);
  const nonEmpty = Object.entries(rest).filter(([, value]) =>
    typeof value === "string" ? value !== "" : Object.keys(value).length > 0,
  );
  return { state: "Allocated", gameServerName, source, ...Object.fromEntries(nonEmpty) };
}

/** The object as Agones answers with it. */
export function allocationResult(allocation: GameServerAllocation, outcome: AllocationOutcome, nowMs: number) {
  const status = statusFor(outcome);
  // The request may be an earlier answer that was sent again, and its reason no longer holds.
  const { [WHY_ANNOTATION]: earlierReason, ...annotations } = allocation.metadata.annotations ?? {};
  const metadata = {
    ...allocation.metadata,
    ...(status.gameServerName && { name: status.gameServerName }),
    ...(earlierReason !== undefined && { annotations }),
    ...("why" in outcome && { annotations: { ...annotations, [WHY_ANNOTATION]: outcome.why } }),
    creationTimestamp: kubeTimestamp(nowMs),
  };
  return { ...allocation, metadata, status };
}
