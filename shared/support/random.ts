import { hash } from "node:crypto";

/** Kubernetes's alphabet for generated names: no vowels, so no words. */
const NAME_ALPHABET = "bcdfghjklmnpqrstvwxz2456789";
export const SUFFIX_LENGTH = 5;
const MAX_NAME_LENGTH = 63;

/** Randomness that is a function of its seed, so that a decision that uses it can be recomputed. */
export class Random {
  readonly #seed: string;
  #draws = 0;

  constructor(seed: string) {
    this.#seed = seed;
  }

  #draw(): Buffer {
    return hash("sha256", `${this.#seed}:${this.#draws++}`, "buffer");
  }

  /** A whole number from 0 up to, but not including, `limit`. */
  below(limit: number): number {
    return this.#draw().readUIntBE(0, 6) % limit;
  }

  uuid(): string {
    const hex = this.#draw().toString("hex");
    return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-4${hex.slice(13, 16)}-8${hex.slice(17, 20)}-${hex.slice(20, 32)}`;
  }

  /** A name such as Kubernetes makes from `generateName`: the prefix, cut to fit, and five random letters. */
  name(prefix: string): string {
    const letters = [...this.#draw().subarray(0, SUFFIX_LENGTH)].map(
      (byte) => NAME_ALPHABET[byte % NAME_ALPHABET.length],
    );
    return prefix.slice(0, MAX_NAME_LENGTH - SUFFIX_LENGTH) + letters.join("");
  }
}

export const DIGEST_LENGTH = 8;

/** A short hash that tells texts apart. It does not keep a text secret if the text can be guessed. */
export const digest = (text: string): string => hash("sha256", text, "base64url").slice(0, DIGEST_LENGTH);
