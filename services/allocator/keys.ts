// Turns a request's idempotency key into input for the idempotency rules, and their results into replies.
import { createHash } from "node:crypto";
import type { JsonValue } from "@bufbuild/protobuf";
import type { AllocationOptions } from "../../shared/agones/allocation-options.ts";
import { MATCH_ENDED_ANNOTATION } from "../../shared/agones/names.ts";
import { allocationKey } from "../../shared/domain/keys.ts";
import { AllocationResponseSchema } from "../../shared/protos/generated/allocation_pb.ts";
import type { LookUpRequest } from "../../shared/protos/generated/keys_pb.ts";
import { Code, RpcError } from "../../shared/rpc/errors.ts";
import { messageFromJson } from "../../shared/rpc/json.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { isRecord } from "../../shared/support/json.ts";
import { quote } from "../../shared/support/quote.ts";
import type { AllocationCall } from "./call.ts";
import { type Reply, replyFor } from "./reply.ts";
import { inputFor } from "./request.ts";
import { type EarlierKeyUse, type KeyUse, whyMatchEnded } from "./rules/idempotency.ts";

/** The fields of a request that hold lists whose order means nothing. */
const UNORDERED_FIELDS = new Set(["matchExpressions", "values", "deleteValues", "metadataPrefixes"]);

/** Gives the same text for requests that mean the same. Its digests are stored in the log, so it must not change. */
function canonicalText(value: unknown, field = ""): string {
  if (Array.isArray(value)) {
    const items = value.map((item) => canonicalText(item));
    const ordered = UNORDERED_FIELDS.has(field) ? [...new Set(items)].sort() : items;
    return `[${ordered.join(",")}]`;
  }
  if (!isRecord(value)) return JSON.stringify(value);
  const fields = Object.entries(value)
    .filter(([, item]) => item !== undefined)
    .map(([key, item]) => `${JSON.stringify(key)}:${canonicalText(item, key)}`);
  return `{${fields.sort().join(",")}}`;
}

/** Returns undefined for a request without a key. How long a request may wait is not part of its meaning. */
export function keyUseFor(
  call: Pick<AllocationCall, "request" | "policyExpressions"> & { options: AllocationOptions },
  settings: ServiceContext["settings"],
): KeyUse | undefined {
  const { request, policyExpressions: matchExpressions = [] } = call;
  const { idempotencyKey, waitMs: _, ...options } = call.options;
  if (idempotencyKey === undefined) return undefined;
  const { enabled, policySelector } = request.multiClusterSetting ?? {};
  const input = inputFor({ ...request, multiClusterSetting: undefined });
  const meaning = {
    input,
    options,
    policies: enabled ? (policySelector?.matchLabels ?? {}) : undefined,
    // This is left out when it is empty, so that the digests that are already in a log stay valid.
    matchExpressions: enabled && matchExpressions.length > 0 ? matchExpressions : undefined,
  };
  return {
    key: allocationKey(request.namespace, idempotencyKey),
    request: createHash("sha256").update(canonicalText(meaning)).digest("base64url"),
    keepMs: Math.ceil(settings["allocator.idempotencySeconds"] * 1000),
  };
}

/** Answers another cluster that forwarded a request with this key, and has now been sent that request again. */
export async function lookUp({ reader }: ServiceContext, { namespace, key }: LookUpRequest) {
  await reader.catchUp();
  const allocated = reader.state.get("key", allocationKey(namespace, key))?.handout;
  if (!allocated) throw new RpcError(Code.NotFound, "this idempotency key holds no server here");
  return { gameServerName: allocated.name, matchEnded: whyMatchEnded(reader.state, namespace, allocated) };
}

export function withMatchEnded(reply: Reply, reason: string | undefined): Reply {
  if (!reason) return reply;
  const { labels, annotations } = reply.metadata ?? {};
  const metadata = { labels, annotations: { ...annotations, [MATCH_ENDED_ANNOTATION]: reason } };
  return { ...reply, $typeName: undefined, metadata };
}

/** Returns the key's first answer again, or throws a refusal. */
export function replyOfKey(earlier: EarlierKeyUse): Reply {
  switch (earlier.is) {
    case "answered":
      return withMatchEnded(replyFor(earlier.allocated), earlier.matchEnded);
    case "answeredRemotely":
      return messageFromJson(AllocationResponseSchema, earlier.reply as JsonValue);
    case "keyMismatch":
      throw new RpcError(Code.InvalidArgument, "this idempotency key was used for a different request");
    case "pinnedElsewhere":
      throw new RpcError(
        Code.Aborted,
        `a request with this idempotency key was forwarded to cluster ${quote(earlier.cluster)}; send it again`,
      );
  }
}
