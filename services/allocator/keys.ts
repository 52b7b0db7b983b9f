// Between a request's idempotency key and the rules of rules/keyed.ts.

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
import type { KeyUse, PinnedElsewhere, Settled } from "./rules/keyed.ts";
import { whyMatchEnded } from "./rules/match-ended.ts";

/** Lists whose order means nothing. */
const SETS = new Set(["matchExpressions", "values", "deleteValues", "metadataPrefixes"]);

function canonical(value: unknown, field = ""): string {
  if (Array.isArray(value)) {
    const items = value.map((item) => canonical(item));
    return `[${SETS.has(field) ? [...new Set(items)].sort() : items}]`;
  }
  if (!isRecord(value)) return JSON.stringify(value);
  const entries = Object.entries(value).filter(([, item]) => item !== undefined);
  return `{${entries.map(([key, item]) => `${JSON.stringify(key)}:${canonical(item, key)}`).sort()}}`;
}

/** Undefined for a request without a key. How long a request waits is no part of its meaning. */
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
    // Absent when empty, so that the digests already in a log still hold.
    matchExpressions: enabled && matchExpressions.length > 0 ? matchExpressions : undefined,
  };
  return {
    key: allocationKey(request.namespace, idempotencyKey),
    request: createHash("sha256").update(canonical(meaning)).digest("base64url"),
    keepMs: Math.ceil(settings["allocator.idempotencySeconds"] * 1000),
  };
}

/** For another cluster that forwarded a request with this key, and has been sent that request again. */
export async function lookUp({ reader }: ServiceContext, { namespace, key }: LookUpRequest) {
  await reader.catchUp();
  const handout = reader.state.get("key", allocationKey(namespace, key))?.handout;
  if (!handout) throw new RpcError(Code.NotFound, "this idempotency key holds no server here");
  return { gameServerName: handout.name, matchEnded: whyMatchEnded(reader.state, namespace, handout) };
}

export function withMatchEnded(reply: Reply, why: string | undefined): Reply {
  if (!why) return reply;
  const { labels, annotations } = reply.metadata ?? {};
  const metadata = { labels, annotations: { ...annotations, [MATCH_ENDED_ANNOTATION]: why } };
  return { ...reply, $typeName: undefined, metadata };
}

/** The first answer again, or a refusal. */
export function replyOfKey(earlier: Settled | PinnedElsewhere): Reply {
  switch (earlier.is) {
    case "answered":
      return withMatchEnded(replyFor(earlier.handout), earlier.ended);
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
