// Forwards a request to one other cluster: tries its endpoints in turn, and again after a back-off.
import type { ClientHttp2Session } from "node:http2";
import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { type AllocationOptions, optionHeaders } from "../../../shared/agones/allocation-options.ts";
import type { AllocationPolicy } from "../../../shared/domain/entities.ts";
import {
  type AllocationRequest,
  AllocationRequestSchema,
  type AllocationResponse,
  AllocationResponseSchema,
  AllocationService,
} from "../../../shared/protos/generated/allocation_pb.ts";
import { Health, HealthCheckRequestSchema } from "../../../shared/protos/generated/health_pb.ts";
import {
  IdempotencyKeys,
  LookUpRequestSchema,
  type LookUpResponse,
  LookUpResponseSchema,
} from "../../../shared/protos/generated/keys_pb.ts";
import { Code } from "../../../shared/rpc/errors.ts";
import type { ServiceContext } from "../../../shared/service/service.ts";
import type { CancelSignal } from "../../../shared/support/async.ts";
import { sleep } from "../../../shared/support/clock.ts";
import { messageOf } from "../../../shared/support/errors.ts";
import { escapeInvisible } from "../../../shared/support/quote.ts";
import { Connections } from "./connections.ts";
import { type CallResult, callUnary } from "./grpc-call.ts";
import { replyFrom, requestFor, withDefaultPort, withDeprecatedFields } from "./messages.ts";
import { type Credentials, Secrets } from "./secrets.ts";

const ALLOCATE_PATH = `/${AllocationService.typeName}/Allocate`;
const LOOK_UP_PATH = `/${IdempotencyKeys.typeName}/LookUp`;
const HEALTH_CHECK_PATH = `/${Health.typeName}/Check`;
/** The look-up only adds a note to an answer that we already have, so the caller must not wait long for it. */
const LOOK_UP_TIMEOUT_MS = 2_000;

/** Asking the same cluster again would get the same answer. */
const FINAL_CODES: readonly number[] = [
  Code.ResourceExhausted,
  Code.Invalid,
  Code.InvalidArgument,
  Code.AlreadyExists,
  Code.FailedPrecondition,
];
/**
 * After these, the cluster certainly took no server. UNAVAILABLE is not one: a proxy says it for a broken connection.
 */
const NOTHING_TAKEN_CODES: readonly number[] = [
  ...FINAL_CODES,
  Code.Aborted,
  Code.NotFound,
  Code.PermissionDenied,
  Code.Unauthenticated,
  Code.Unimplemented,
];

export interface ForwardRequest {
  policy: AllocationPolicy;
  request: AllocationRequest;
  options: AllocationOptions;
  signal: CancelSignal;
  /** `repeat` if another try with this key may have reached the cluster. */
  key?: "first" | "repeat";
}

export interface ForwardFailure {
  code: number;
  why: string;
  /** Whether one of these tries may have taken a server. */
  isUnknown: boolean;
}

export type ForwardResult = { reply: AllocationResponse } | ForwardFailure;

/** Rejects as soon as `signal` aborts. The work goes on, since other requests may share it. */
const unlessAborted = <Value>(work: Promise<Value>, signal: CancelSignal): Promise<Value> =>
  new Promise((resolve, reject) => {
    const abort = () => reject(new Error("the time for this cluster ran out"));
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort);
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });

/** OpenSSL's `message` is a line of its source; `reason` is the readable part. */
const causeOf = (error: unknown): string => {
  const { reason, library, code } = error as { reason?: string; library?: string; code?: string };
  if (library && reason) return reason;
  return messageOf(error) || String(code);
};

function toForwardResult(result: CallResult, endpoint: string, policy: AllocationPolicy): ForwardResult {
  const failure = (code: number, why: string, isUnknown: boolean) => ({
    code,
    why: `${endpoint}: ${escapeInvisible(why)}`,
    isUnknown,
  });
  switch (result.is) {
    case "unsent":
      return failure(Code.Unavailable, result.why, false);
    case "lost":
      return failure(Code.DeadlineExceeded, result.why, true);
    case "status":
      return failure(result.code, result.why, !NOTHING_TAKEN_CODES.includes(result.code));
    case "replied":
      try {
        return { reply: replyFrom(fromBinary(AllocationResponseSchema, result.message), endpoint, policy) };
      } catch {
        return failure(Code.DeadlineExceeded, "the reply is malformed", true);
      }
  }
}

export class RemoteClusters {
  readonly #context: ServiceContext;
  readonly #secrets: Secrets;
  readonly #connections: Connections;

  constructor(context: ServiceContext) {
    this.#context = context;
    this.#secrets = new Secrets(context);
    this.#connections = new Connections(context.clock, context.settings["multiCluster.connectTimeoutMs"]);
  }

  stop(): void {
    this.#secrets.stop();
    this.#connections.stop();
  }

  async forward(forward: ForwardRequest): Promise<ForwardResult> {
    const { clock, settings } = this.#context;
    const { namespace, spec } = forward.policy;
    const expiry = new AbortController();
    const expire = () => expiry.abort();
    const cancelTimer = clock.after(settings["multiCluster.clusterTimeoutMs"] + (forward.options.waitMs ?? 0), expire);
    forward.signal.addEventListener("abort", expire);
    if (forward.signal.aborted) expire();
    try {
      const { secretName, serverCa } = spec.connectionInfo ?? {};
      let credentials: Credentials;
      try {
        credentials = await unlessAborted(this.#secrets.credentials(namespace, secretName, serverCa), expiry.signal);
      } catch (error) {
        return { code: Code.FailedPrecondition, why: messageOf(error), isUnknown: false };
      }
      return await this.#tryEndpoints({ ...forward, signal: expiry.signal }, credentials);
    } finally {
      cancelTimer();
      forward.signal.removeEventListener("abort", expire);
    }
  }

  /** What the cluster at `endpoint` holds under the key. Undefined if it does not say, as Agones does not. */
  async lookUp(policy: AllocationPolicy, endpoint: string, key: string): Promise<LookUpResponse | undefined> {
    const { secretName, serverCa, namespace = policy.namespace } = policy.spec.connectionInfo ?? {};
    const message = toBinary(LookUpRequestSchema, create(LookUpRequestSchema, { namespace, key }));
    const signal = AbortSignal.timeout(LOOK_UP_TIMEOUT_MS);
    try {
      const credentials = await unlessAborted(
        this.#secrets.credentials(policy.namespace, secretName, serverCa),
        signal,
      );
      const session = await unlessAborted(this.#connections.open(endpoint, credentials), signal);
      const result = await callUnary(session, { path: LOOK_UP_PATH, message, timeoutMs: LOOK_UP_TIMEOUT_MS, signal });
      return result.is === "replied" ? fromBinary(LookUpResponseSchema, result.message) : undefined;
    } catch {
      return undefined;
    }
  }

  async #tryEndpoints(forward: ForwardRequest, credentials: Credentials): Promise<ForwardResult> {
    const { clock, settings } = this.#context;
    const { policy, signal } = forward;
    const endpoints = (policy.spec.connectionInfo?.allocationEndpoints ?? []).map(withDefaultPort);
    let last: ForwardFailure = {
      code: Code.DeadlineExceeded,
      why: "the time for this cluster ran out",
      isUnknown: false,
    };
    for (let pass = 0; pass < settings["multiCluster.passes"]; pass += 1) {
      if (pass > 0) await sleep(clock, settings["multiCluster.firstPauseMs"] * 2 ** (pass - 1), signal);
      let isFinal = false;
      for (const endpoint of endpoints) {
        if (signal.aborted) return last;
        const result = await this.#callEndpoint(endpoint, credentials, forward);
        const outcome = toForwardResult(result, endpoint, policy);
        if ("reply" in outcome) return outcome;
        // Two endpoints may not share their keys, so a keyed request is not sent again once its outcome is unknown.
        if (forward.key && outcome.isUnknown) return outcome;
        // A dead spare endpoint must not hide that the cluster is full.
        const reported = isFinal && !FINAL_CODES.includes(outcome.code) ? last : outcome;
        last = { ...reported, isUnknown: last.isUnknown || outcome.isUnknown };
        isFinal ||= FINAL_CODES.includes(outcome.code);
      }
      if (isFinal) break;
    }
    return last;
  }

  async #callEndpoint(endpoint: string, credentials: Credentials, forward: ForwardRequest): Promise<CallResult> {
    const { request, policy, options, signal, key } = forward;
    const timeoutMs = this.#context.settings["multiCluster.callTimeoutMs"];
    let session: ClientHttp2Session;
    try {
      session = await unlessAborted(this.#connections.open(endpoint, credentials), signal);
    } catch (error) {
      return { is: "unsent", why: causeOf(error) };
    }
    if (key === "repeat") {
      const failure = await checkRemembersKeys(session, timeoutMs, signal);
      if (failure) return failure;
    }
    const message = toBinary(AllocationRequestSchema, withDeprecatedFields(requestFor(request, policy)));
    const headers = optionHeaders(options);
    return callUnary(session, {
      path: ALLOCATE_PATH,
      message,
      headers,
      timeoutMs: timeoutMs + (options.waitMs ?? 0),
      signal,
    });
  }
}

/**
 * Resolves with a failure unless the cluster is known to remember idempotency keys. Matchyard does, and reports its
 * health under the allocation service's name. Agones does not, and reports it only for the server as a whole.
 */
async function checkRemembersKeys(
  session: ClientHttp2Session,
  timeoutMs: number,
  signal: CancelSignal,
): Promise<CallResult | undefined> {
  const request = create(HealthCheckRequestSchema, { service: AllocationService.typeName });
  const message = toBinary(HealthCheckRequestSchema, request);
  const result = await callUnary(session, { path: HEALTH_CHECK_PATH, message, timeoutMs, signal });
  if (result.is === "replied") return undefined;
  if (result.is === "status" && (result.code === Code.NotFound || result.code === Code.Unimplemented)) {
    return { is: "lost", why: "it does not remember idempotency keys, so the request was not sent again" };
  }
  return { is: "unsent", why: result.why };
}
