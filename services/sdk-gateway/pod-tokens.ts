import { createHash } from "node:crypto";
import { z } from "zod";
import { GATEWAY_AUDIENCE } from "../../shared/agones/kube-objects.ts";
import type { KubeClient } from "../../shared/kube/client.ts";
import type { Attempts } from "../../shared/service/failing-work.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { messageOf, UserError } from "../../shared/support/errors.ts";
import { RateLimiter } from "../../shared/support/rate-limiter.ts";
import { type PodIdentity, type ReviewStatus, reviewedPod } from "./rules/pod-token.ts";

const REVIEWS = "/apis/authentication.k8s.io/v1/tokenreviews";
/** Shorter than a sidecar waits for its handshake. */
const REVIEW_TIMEOUT_MS = 4_000;
/** So that one pod with bad tokens cannot take the turns of all others. */
export const REVIEWS_PER_ADDRESS = 8;
const MAX_REMEMBERED = 100_000;

const claimsSchema = z.object({ exp: z.number(), aud: z.array(z.string()).or(z.string()) });

/** Unverified, so it can only rule a token out: when it ends, if it so much as claims to be for us. */
function claimedExpiryMs(token: string): number | undefined {
  try {
    const { exp, aud } = claimsSchema.parse(JSON.parse(Buffer.from(token.split(".")[1] ?? "", "base64url").toString()));
    return [aud].flat().includes(GATEWAY_AUDIENCE) ? exp * 1000 : undefined;
  } catch {
    return undefined;
  }
}

type Context = Pick<ServiceContext, "settings" | "clock" | "logger" | "failing">;
type Client = Pick<KubeClient, "request" | "close">;

/**
 * Asks the API server whose a token is. A good one is remembered until it expires, so its sidecar can reconnect while
 * the API server is away. That outlives no pod: each connection is also checked against the log.
 */
export class PodTokens {
  readonly #context: Context;
  readonly #client: Client;
  readonly #pacer: RateLimiter;
  /** By digest, the oldest first. */
  readonly #remembered = new Map<string, PodIdentity>();
  readonly #underWay = new Map<string, number>();
  #total = 0;
  readonly #attempts: Attempts;
  #failing = false;

  constructor(context: Context, client: Client) {
    this.#context = context;
    this.#attempts = context.failing.attemptsAt("checking the tokens of pods");
    this.#client = client;
    this.#pacer = new RateLimiter(context.clock, context.settings["kube.writesPerSecond"]);
  }

  close(): void {
    this.#client.close();
  }

  async identify(token: string, from: string): Promise<PodIdentity | undefined> {
    if ((claimedExpiryMs(token) ?? 0) <= this.#context.clock.now()) return undefined;
    const digest = createHash("sha256").update(token).digest("base64");
    const pod = this.#remembered.get(digest) ?? (await this.#inTurn(from, () => this.#review(token)));
    if (!pod) return undefined;
    this.#remembered.set(digest, pod);
    const [oldest] = this.#remembered.keys();
    if (oldest && this.#remembered.size > MAX_REMEMBERED) this.#remembered.delete(oldest);
    return pod;
  }

  /** At most a second's worth of reviews wait. The rest are told to come back. */
  async #inTurn<Result>(from: string, work: () => Promise<Result>): Promise<Result> {
    const isFull = this.#total >= this.#context.settings["kube.writesPerSecond"];
    if (isFull || (this.#underWay.get(from) ?? 0) >= REVIEWS_PER_ADDRESS) {
      throw new UserError("too many tokens are being checked; try again");
    }
    this.#count(from, 1);
    try {
      await this.#pacer.turn();
      return await work();
    } finally {
      this.#count(from, -1);
    }
  }

  #count(from: string, step: number): void {
    const count = (this.#underWay.get(from) ?? 0) + step;
    if (count > 0) this.#underWay.set(from, count);
    else this.#underWay.delete(from);
    this.#total += step;
  }

  async #review(token: string): Promise<PodIdentity | undefined> {
    const spec = { token, audiences: [GATEWAY_AUDIENCE] };
    const body = { apiVersion: "authentication.k8s.io/v1", kind: "TokenReview", spec };
    try {
      const request = { method: "POST", body, timeoutMs: REVIEW_TIMEOUT_MS } as const;
      const { status = {} } = await this.#attempts.watch(
        this.#client.request<{ status?: ReviewStatus }>(REVIEWS, request),
      );
      this.#failing = false;
      return reviewedPod(status);
    } catch (error) {
      if (!this.#failing) this.#context.logger.warn({ cause: messageOf(error) }, "cannot check the tokens of pods");
      this.#failing = true;
      throw new UserError("the Kubernetes API cannot check the token just now; try again");
    }
  }
}
