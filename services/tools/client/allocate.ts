// One allocation, tried as often as needed under one idempotency key, so that it takes at most one server.
import type { Connection } from "./connection.ts";
import { AllocationError, MatchyardError } from "./errors.ts";
import { badResponse, parseObject, RequestError } from "./failures.ts";
import { DEFAULT_TIMEOUT_SECONDS, millisecondsOf, Retries, type RetryPolicy } from "./retries.ts";
import type { AllocateOptions, Allocation, AllocationRequest } from "./types.ts";

const MAX_WAIT_SECONDS = 240;
/** A wait ends this long before the call's time does, so that the caller hears "no capacity" and not a time-out. */
const ANSWER_MARGIN_MS = 1_000;
const MATCH_ENDED_ANNOTATION = "matchyard.dev/match-ended";

/** Protobuf's JSON, in which an int64 is text. */
interface WireReply extends Omit<Allocation, "key" | "counters" | "lists"> {
  counters?: Record<string, { count: string | null; capacity: string | null }>;
  lists?: Record<string, { values: string[]; capacity: string | null }>;
}

function exactly(name: string, value: unknown): unknown {
  if (typeof value === "number" && !Number.isSafeInteger(value)) {
    throw new MatchyardError("Invalid", `${name} must be a whole number, and a bigint from 2^53 on`);
  }
  return typeof value === "bigint" ? String(value) : value;
}

function headersOf(key: string, { allOrNothing, claimSeconds, returnMetadata }: AllocateOptions) {
  const headers: Record<string, string> = { "content-type": "application/json" };
  function add(header: string, option: string, value: unknown): void {
    if (value === undefined) return;
    const text = String(value);
    if (!/^[ -~]+$/.test(text)) throw new MatchyardError("Invalid", `${option} must be printable ASCII, and not empty`);
    headers[header] = text;
  }
  add("idempotency-key", "key", key);
  add("matchyard-all-or-nothing", "allOrNothing", allOrNothing);
  add("matchyard-claim-seconds", "claimSeconds", claimSeconds);
  add("matchyard-return-metadata", "returnMetadata", returnMetadata?.length === 0 ? "none" : returnMetadata);
  return headers;
}

const mapValues = <From, To>(record: Record<string, From> | undefined, convert: (value: From) => To) =>
  Object.fromEntries(Object.entries(record ?? {}).map(([name, value]) => [name, convert(value)]));

function allocationOf(text: string, key: string): Allocation {
  const reply = parseObject(text) as WireReply | undefined;
  if (!reply?.gameServerName) throw badResponse("an allocation");
  return {
    ...reply,
    key,
    counters: mapValues(reply.counters, ({ count, capacity }) => ({
      count: BigInt(count ?? 0),
      capacity: BigInt(capacity ?? 0),
    })),
    lists: mapValues(reply.lists, ({ values, capacity }) => ({ values, capacity: BigInt(capacity ?? 0) })),
  };
}

export async function allocate(
  connection: Connection,
  policy: RetryPolicy,
  request: AllocationRequest,
  options: AllocateOptions,
): Promise<Allocation> {
  const { key = crypto.randomUUID(), waitSeconds = 0, signal } = options;
  // Once set, this stays: a later refusal says nothing about an earlier try that is still on its way to the log.
  let mayHaveAllocated = false;

  async function tryUntilAnswered(): Promise<Allocation> {
    // The allocator would take this for a namespace without servers.
    if (!request?.namespace) throw new MatchyardError("Invalid", "the request must name a namespace");
    const waitMs = millisecondsOf("waitSeconds", waitSeconds, 0, MAX_WAIT_SECONDS);
    const timeoutMs = millisecondsOf("timeoutSeconds", options.timeoutSeconds ?? DEFAULT_TIMEOUT_SECONDS + waitSeconds);
    const waitUntilMs = performance.now() + Math.min(waitMs, timeoutMs - ANSWER_MARGIN_MS);
    // These are made once, so that every try is the same even if the caller changes its objects meanwhile.
    const body = JSON.stringify(request, exactly);
    const headers = headersOf(key, options);
    const retries = new Retries(policy, signal, timeoutMs);

    return retries.run(async () => {
      const remainingWaitMs = Math.max(0, Math.round(waitUntilMs - performance.now()));
      const { limits } = retries;
      try {
        const text = await connection.text({
          ...limits,
          path: "v1/gameserverallocation",
          body,
          headers: { ...headers, "matchyard-wait-seconds": String(remainingWaitMs / 1000) },
          silenceMs: limits.silenceMs + remainingWaitMs,
        });
        return allocationOf(text, key);
      } catch (error) {
        if (error instanceof RequestError && error.isUncertain) mayHaveAllocated = true;
        throw error;
      }
    });
  }

  const allocation = await tryUntilAnswered().catch((error: unknown) => {
    throw error instanceof MatchyardError ? new AllocationError(error, key, mayHaveAllocated) : error;
  });
  const whyEnded = allocation.metadata?.annotations[MATCH_ENDED_ANNOTATION];
  if (!whyEnded) return allocation;
  const message = `this key's match on ${allocation.gameServerName} is over (${whyEnded}); ask again with a new key`;
  throw new AllocationError({ reason: "MatchEnded", message }, key, false);
}
