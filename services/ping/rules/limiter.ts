export const MAX_SENDERS = 65_536;

interface Bucket {
  tokens: number;
  atMs: number;
}

/**
 * A token bucket per sender. Senders are kept in two generations and the older is dropped whole, so forged addresses
 * can neither fill memory nor lock a newcomer out, and a sender that keeps sending is never forgotten.
 */
export class Limiter {
  readonly #perSecond: number;
  #recent = new Map<string, Bucket>();
  #older = new Map<string, Bucket>();

  constructor(perSecond: number) {
    this.#perSecond = perSecond;
  }

  get senders(): number {
    return this.#recent.size + this.#older.size;
  }

  admits(sender: string, nowMs: number): boolean {
    const burst = Math.floor(this.#perSecond);
    const last = this.#recent.get(sender) ?? this.#older.get(sender) ?? { tokens: burst, atMs: nowMs };
    const tokens = Math.min(burst, last.tokens + (Math.max(0, nowMs - last.atMs) * this.#perSecond) / 1_000);
    const admitted = tokens >= 1;
    this.#recent.set(sender, { tokens: admitted ? tokens - 1 : tokens, atMs: nowMs });
    if (this.#recent.size >= MAX_SENDERS / 2) [this.#older, this.#recent] = [this.#recent, new Map()];
    return admitted;
  }
}
