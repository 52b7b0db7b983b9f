// A request's tries at one other cluster.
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
import type { CancelSignal } from "../../../shared/support/cancellation.ts";
import { sleep } from "../../../shared/support/clock.ts";
import { messageOf } from "../../../shared/support/errors.ts";
import { escapeInvisible } from "../../../shared/support/quote.ts";
import { Connections } from "./connections.ts";
import { inBothForms, replyFrom, requestFor, withPort } from "./messages.ts";
import { type Credentials, Secrets } from "./secrets.ts";
import { type Exchange, unary } from "./unary.ts";

const ALLOCATE = `/${AllocationService.typeName}/Allocate`;
const LOOK_UP = `/${IdempotencyKeys.typeName}/LookUp`;
/** The caller already has its answer, so it must not wait long for a remark on it. */
const LOOK_UP_MS = 2_000;

/** Asking the same cluster again would get the same answer. */
const FINAL: readonly number[] = [
  Code.ResourceExhausted,
  Code.Invalid,
  Code.InvalidArgument,
  Code.AlreadyExists,
  Code.FailedPrecondition,
];
/** Not UNAVAILABLE, which is also a proxy's word for a connection that broke behind it. */
const TOOK_NOTHING: readonly number[] = [
  ...FINAL,
  Code.Aborted,
  Code.NotFound,
  Code.PermissionDenied,
  Code.Unauthenticated,
  Code.Unimplemented,
];

export interface Forward {
  policy: AllocationPolicy;
  request: AllocationRequest;
  options: AllocationOptions;
  signal: CancelSignal;
  /** `repeat` if another try with this key may have reached the cluster. */
  key?: "first" | "repeat";
}

export interface Failure {
  code: number;
  why: string;
  /** Whether one of these tries may have taken a server. */
  isUnknown: boolean;
}

export type Outcome = { reply: AllocationResponse } | Failure;

/** Rejects as soon as `signal` aborts, and leaves the work to those who share it. */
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
  return (library && reason) || messageOf(error) || String(code);
};

function outcomeOf(exchange: Exchange, endpoint: string, policy: AllocationPolicy): Outcome {
  const failure = (code: number, why: string, isUnknown: boolean) => ({
    code,
    why: `${endpoint}: ${escapeInvisible(why)}`,
    isUnknown,
  });
  switch (exchange.is) {
    case "unsent":
      return failure(Code.Unavailable, exchange.why, false);
    case "lost":
      return failure(Code.DeadlineExceeded, exchange.why, true);
    case "status":
      return failure(exchange.code, exchange.why, !TOOK_NOTHING.includes(exchange.code));
    case "replied":
      try {
        return { reply: replyFrom(fromBinary(AllocationResponseSchema, exchange.message), endpoint, policy) };
      } catch {
        return failure(Code.DeadlineExceeded, "the reply is malformed", true);
      }
  }
}

export class Remotes {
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

  async forward(forward: Forward): Promise<Outcome> {
    const { clock, settings } = this.#context;
    const { namespace, spec } = forward.policy;
    const over = new AbortController();
    const end = () => over.abort();
    const cancel = clock.after(settings["multiCluster.clusterTimeoutMs"] + (forward.options.waitMs ?? 0), end);
    forward.signal.addEventListener("abort", end);
    if (forward.signal.aborted) end();
    try {
      const { secretName, serverCa } = spec.connectionInfo ?? {};
      const credentials = await unlessAborted(
        this.#secrets.credentials(namespace, secretName, serverCa),
        over.signal,
      ).catch(messageOf);
      if (typeof credentials === "string") return { code: Code.FailedPrecondition, why: credentials, isUnknown: false };
      return await this.#makePasses({ ...forward, signal: over.signal }, credentials);
    } finally {
      cancel();
      forward.signal.removeEventListener("abort", end);
    }
  }

  /** What the cluster at `endpoint` holds under the key. Undefined if it does not say, as Agones does not. */
  async lookUp(policy: AllocationPolicy, endpoint: string, key: string): Promise<LookUpResponse | undefined> {
    const { secretName, serverCa, namespace = policy.namespace } = policy.spec.connectionInfo ?? {};
    const message = toBinary(LookUpRequestSchema, create(LookUpRequestSchema, { namespace, key }));
    const signal = AbortSignal.timeout(LOOK_UP_MS);
    try {
      const credentials = await unlessAborted(
        this.#secrets.credentials(policy.namespace, secretName, serverCa),
        signal,
      );
      const session = await unlessAborted(this.#connections.open(endpoint, credentials), signal);
      const exchange = await unary(session, { path: LOOK_UP, message, timeoutMs: LOOK_UP_MS, signal });
      return exchange.is === "replied" ? fromBinary(LookUpResponseSchema, exchange.message) : undefined;
    } catch {
      return undefined;
    }
  }

  async #makePasses(forward: Forward, credentials: Credentials): Promise<Outcome> {
    const { clock, settings } = this.#context;
    const { policy, signal } = forward;
    const endpoints = (policy.spec.connectionInfo?.allocationEndpoints ?? []).map(withPort);
    let last: Failure = { code: Code.DeadlineExceeded, why: "the time for this cluster ran out", isUnknown: false };
    for (let pass = 0; pass < settings["multiCluster.passes"]; pass += 1) {
      if (pass > 0) await sleep(clock, settings["multiCluster.firstPauseMs"] * 2 ** (pass - 1), signal);
      let isFinal = false;
      for (const endpoint of endpoints) {
        if (signal.aborted) return last;
        const outcome = outcomeOf(await this.#call(endpoint, credentials, forward), endpoint, policy);
        // Nothing says that two endpoints share their keys, so after a doubt a keyed request is not sent again here.
        if ("reply" in outcome || (forward.key && outcome.isUnknown)) return outcome;
        // A dead spare endpoint must not hide that the cluster is full.
        const shown = isFinal && !FINAL.includes(outcome.code) ? last : outcome;
        last = { ...shown, isUnknown: last.isUnknown || outcome.isUnknown };
        isFinal ||= FINAL.includes(outcome.code);
      }
      if (isFinal) break;
    }
    return last;
  }

  async #call(endpoint: string, credentials: Credentials, forward: Forward): Promise<Exchange> {
    const { request, policy, options, signal, key } = forward;
    const timeoutMs = this.#context.settings["multiCluster.callTimeoutMs"];
    let session: ClientHttp2Session;
    try {
      session = await unlessAborted(this.#connections.open(endpoint, credentials), signal);
    } catch (error) {
      return { is: "unsent", why: causeOf(error) };
    }
    const doubt = key === "repeat" && (await doubtAboutKeys(session, timeoutMs, signal));
    if (doubt) return doubt;
    const message = toBinary(AllocationRequestSchema, inBothForms(requestFor(request, policy)));
    const headers = optionHeaders(options);
    return unary(session, { path: ALLOCATE, message, headers, timeoutMs: timeoutMs + (options.waitMs ?? 0), signal });
  }
}

/** Matchyard reports its health under the allocation service's name; Agones only for the server as a whole. */
async function doubtAboutKeys(session: ClientHttp2Session, timeoutMs: number, signal: CancelSignal) {
  const message = toBinary(
    HealthCheckRequestSchema,
    create(HealthCheckRequestSchema, { service: AllocationService.typeName }),
  );
  const exchange = await unary(session, { path: `/${Health.typeName}/Check`, message, timeoutMs, signal });
  if (exchange.is === "replied") return undefined;
  const ignoresKeys =
    exchange.is === "status" && (exchange.code === Code.NotFound || exchange.code === Code.Unimplemented);
  const doubt: Exchange = ignoresKeys
    ? { is: "lost", why: "it does not remember idempotency keys, so the request was not sent again" }
    : { is: "unsent", why: exchange.why };
  return doubt;
}
