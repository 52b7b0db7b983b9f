import type { GameServer } from "../../shared/domain/entities.ts";
import type { EntityKey } from "../../shared/domain/keys.ts";
import type { Settings } from "../../shared/settings/settings.ts";
import { messageOf } from "../../shared/support/errors.ts";
import { chooseDriver } from "./choose-driver.ts";
import type { Drivers } from "./drivers.ts";
import type { DriverName } from "./pod-folder.ts";

export type Verdict = { refusal: string } | { driver: DriverName; omitted: string[] };

/** Asks the drivers whether pods can run. Nothing waits for an answer, since that may take the pull of an image. */
export class Admissions {
  readonly #drivers: Drivers;
  readonly #settings: Settings;
  readonly #onAnswer: (key: EntityKey) => void;
  readonly #asked = new Map<EntityKey, { uid: string; verdict?: Verdict }>();

  constructor(drivers: Drivers, settings: Settings, onAnswer: (key: EntityKey) => void) {
    this.#drivers = drivers;
    this.#settings = settings;
    this.#onAnswer = onAnswer;
  }

  /** Undefined until the driver has answered, and then `onAnswer` is called. */
  verdictOn(server: GameServer): Verdict | undefined {
    const earlier = this.#asked.get(server.key);
    if (earlier?.uid === server.uid) return earlier.verdict;
    const question: { uid: string; verdict?: Verdict } = { uid: server.uid };
    this.#asked.set(server.key, question);
    void this.#ask(server)
      .catch((error: unknown) => ({ refusal: messageOf(error) }))
      .then((verdict) => {
        question.verdict = verdict;
        this.#onAnswer(server.key);
      });
    return undefined;
  }

  forget(key: EntityKey): void {
    this.#asked.delete(key);
  }

  async #ask(server: GameServer): Promise<Verdict> {
    const { name, missing } = chooseDriver(server, this.#settings);
    const driver = await this.#drivers.named(name);
    const admission = await driver.admit(server, this.#settings);
    if ("omitted" in admission) return { driver: name, omitted: admission.omitted };
    if (missing === undefined) return admission;
    // The user may have meant a local program, and mistyped its path.
    return {
      refusal: `${JSON.stringify(missing)} is not on this machine, so the image is needed: ${admission.refusal}`,
    };
  }
}
