import { createHash } from "node:crypto";
import { z } from "zod";
import { GATEWAY_AUDIENCE } from "../../shared/agones/kube-objects.ts";
import type { KubeClient } from "../../shared/kube/client.ts";
import type { AttemptTracker } from "../../shared/service/failing-work.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { messageOf, UserError } from "../../shared/support/errors.ts";
import { RateLimiter } from "../../shared/support/rate-limiter.ts";
import { type PodIdentity, type ReviewStatus, reviewedPod } from "./rules/pod-token.ts";

const TOKEN_REVIEWS_PATH = "/apis/authentication.k8s.io/v1/tokenreviews";
/** This is shorter than the time that a sidecar waits for its handshake. */
const REVIEW_TIMEOUT_MS = 4_000;
/** Limits the reviews that are under way for one address, so that a pod with bad tokens cannot crowd out the others. */
export const REVIEWS_PER_ADDRESS = 8;
const MAX_CACHED_TOKENS = 100_000;

const claimsSchema = z.object({ exp: z.number(), aud: z.array(z.string()).or(z.string()) });

/** The expiry that a token claims, if it claims to be for the gateway. This is unverified, so it can only refuse. */
function claimedExpiryMs(token: string): number | undefined {
  try {
    const payload = Buffer.from(token.split(".")[1] ?? "", "base64url").toString();
    const { exp, aud } = claimsSchema.parse(JSON.parse(payload));
    return [aud].flat().includes(GATEWAY_AUDIENCE) ? exp * 1000 : undefined;
  } catch {
    return undefined;
  }
}

type Context = Pick<ServiceContext, "settings" | "clock" | "logger" | "failing">;
type Client = Pick<KubeClient, "request" | "close">;

/**
 * Asks the API server which pod a token belongs to. A valid token is cached until it expires, so that its sidecar can
 * reconnect while the API server is away. A deleted pod gains nothing by that, as each connection is also checked
 * against the log.
 */
export class PodTokens {
  readonly #context: Context;
  readonly #client: Client;
  readonly #rateLimiter: RateLimiter;
  /** By the token's digest. The oldest comes first. */
  readonly #cache = new Map<string, PodIdentity>();
  readonly #reviewsByAddress = new Map<string, number>();
  #reviewCount = 0;
  readonly #attempts: AttemptTracker;
  #isFailing = false;

  constructor(context: Context, client: Client) {
    this.#context = context;
    this.#attempts = context.failing.attemptsAt("checking the tokens of pods");
    this.#client = client;
    this.#rateLimiter = new RateLimiter(context.clock, context.settings["kube.writesPerSecond"]);
  }

  close(): void {
    this.#client.close();
  }

  async identify(token: string, remoteAddress: string): Promise<PodIdentity | undefined> {
    const expiryMs = claimedExpiryMs(token);
    if (expiryMs === undefined || expiryMs <= this.#context.clock.now()) return undefined;
    const digest = createHash("sha256").update(token).digest("base64");
    const pod = this.#cache.get(digest) ?? (await this.#withinLimits(remoteAddress, () => this.#review(token)));
    if (!pod) return undefined;
    this.#cache.set(digest, pod);
    const [oldest] = this.#cache.keys();
    if (oldest && this.#cache.size > MAX_CACHED_TOKENS) this.#cache.delete(oldest);
    return pod;
  }

  /** At most one second's worth of reviews may wait. Further callers are told to try again. */
  async #withinLimits<Result>(remoteAddress: string, work: () => Promise<Result>): Promise<Result> {
    const isFull = this.#reviewCount >= this.#context.settings["kube.writesPerSecond"];
    if (isFull || (this.#reviewsByAddress.get(remoteAddress) ?? 0) >= REVIEWS_PER_ADDRESS) {
      throw new UserError("too many tokens are being checked; try again");
    }
    this.#countReview(remoteAddress, 1);
    try {
      await this.#rateLimiter.acquire();
      return await work();
    } finally {
      this.#countReview(remoteAddress, -1);
    }
  }

  #countReview(remoteAddress: string, change: number): void {
    const count = (this.#reviewsByAddress.get(remoteAddress) ?? 0) + change;
    if (count > 0) this.#reviewsByAddress.set(remoteAddress, count);
    else this.#reviewsByAddress.delete(remoteAddress);
    this.#reviewCount += change;
  }

  async #review(token: string): Promise<PodIdentity | undefined> {
    const spec = { token, audiences: [GATEWAY_AUDIENCE] };
    const body = { apiVersion: "authentication.k8s.io/v1", kind: "TokenReview", spec };
    try {
      const request = { method: "POST", body, timeoutMs: REVIEW_TIMEOUT_MS } as const;
      const { status = {} } = await this.#attempts.watch(
        this.#client.request<{ status?: ReviewStatus }>(TOKEN_REVIEWS_PATH, request),
      );
      this.#isFailing = false;
      return reviewedPod(status);
    } catch (error) {
      if (!this.#isFailing) this.#context.logger.warn({ cause: messageOf(error) }, "cannot check the tokens of pods");
      this.#isFailing = true;
      throw new UserError("the Kubernetes API cannot check the token just now; try again");
    }
  }
}
