import { type EntityKey, kindOf, nameOf, namespaceOf } from "../../../../shared/domain/keys.ts";
import { closest } from "../../../../shared/support/suggest.ts";

const MOST = 3;

/** Keeps, of all the keys that pass by, the few that may have been meant. */
export class Lookalikes {
  readonly #subject: EntityKey;
  readonly #namesakes = new Set<EntityKey>();
  readonly #longer = new Set<EntityKey>();
  #nearest: EntityKey | undefined;

  constructor(subject: EntityKey) {
    this.#subject = subject;
  }

  see(key: EntityKey): void {
    const wanted = nameOf(this.#subject);
    const name = nameOf(key);
    if (!["gs", "gss", "fleet", "node"].includes(kindOf(key))) return;
    if (name === wanted && this.#namesakes.size < MOST) this.#namesakes.add(key);
    if (kindOf(key) !== kindOf(this.#subject)) return;
    if (name.includes(wanted) && this.#longer.size < MOST) this.#longer.add(key);
    if (closest(wanted, [nameOf(this.#nearest ?? key), name]) === name) this.#nearest = key;
  }

  /** A question to add to an error, or nothing. */
  hint(): string {
    const keys = [[...this.#namesakes], this.#nearest ? [this.#nearest] : [], [...this.#longer]].find(
      ({ length }) => length,
    );
    const typed = (key: EntityKey) => {
      const namespace = namespaceOf(key);
      const usual = ["", namespaceOf(this.#subject)].includes(namespace);
      return `${kindOf(key)}/${nameOf(key)}${usual ? "" : ` -n ${namespace}`}`;
    };
    return keys ? `; did you mean ${keys.map(typed).join(" or ")}?` : "";
  }
}
