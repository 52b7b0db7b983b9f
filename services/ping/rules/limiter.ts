export const MAX_SENDERS = 65_536;

interface TokenBucket {
  tokens: number;
  updatedMs: number;
}

/**
 * A token bucket per sender. Senders are kept in two generations and the older is dropped whole, so forged addresses
 * can neither fill memory nor lock a newcomer out, and a sender that keeps sending is never forgotten.
 */
export class SenderRateLimiter {
  readonly #perSecond: number;
  #recent = new Map<string, TokenBucket>();
  #older = new Map<string, TokenBucket>();

  constructor(perSecond: number) {
    this.#perSecond = perSecond;
  }

  get senders(): number {
    return this.#recent.size + this.#older.size;
  }

  admits(sender: string, nowMs: number): boolean {
    const burst = Math.floor(this.#perSecond);
    const last = this.#recent.get(sender) ?? this.#older.get(sender) ?? { tokens: burst, updatedMs: nowMs };
    const elapsedMs = Math.max(0, nowMs - last.updatedMs);
    const tokens = Math.min(burst, last.tokens + (elapsedMs * this.#perSecond) / 1_000);
    const admitted = tokens >= 1;
    this.#recent.set(sender, { tokens: admitted ? tokens - 1 : tokens, updatedMs: nowMs });
    if (this.#recent.size >= MAX_SENDERS / 2) {
      this.#older = this.#recent;
      this.#recent = new Map();
    }
    return admitted;
  }
}
