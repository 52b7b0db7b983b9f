import { EVENTS, type KubeObject } from "../../shared/agones/kube-objects.ts";
import type { GameServer } from "../../shared/domain/entities.ts";
import type { EntityKey } from "../../shared/domain/keys.ts";
import { type KubeContext, report } from "../../shared/kube/context.ts";
import { Informer, type InformerChange } from "../../shared/kube/informer.ts";
import { Listeners } from "../../shared/support/async.ts";
import { keyOf } from "./recorder.ts";
import { causeIn, isMigration, recordCause, type UnhealthyCause } from "./rules/cause.ts";

type KubeEvent = KubeObject & { message?: string; involvedObject?: { namespace?: string; name: string; uid?: string } };

/** How many deleted servers are remembered, in case the Event that explains their ending is still to come. */
const MAX_UNEXPLAINED = 10_000;

/** Watches the Kubernetes Events in which Agones says why a server became Unhealthy. */
export class Causes {
  readonly informer: Informer<KubeEvent>;
  /** Emits the key of a server whenever an Event with a cause for it changes. */
  readonly onCause = new Listeners<EntityKey>();
  readonly stop: () => void;
  readonly #context: KubeContext;
  readonly #causeByUid = new Map<string, UnhealthyCause>();
  readonly #deletedUnexplained = new Map<EntityKey, { uid: string; after: string }>();

  constructor(context: KubeContext) {
    this.#context = context;
    this.informer = new Informer<KubeEvent>({
      ...context,
      type: EVENTS,
      fieldSelector: "involvedObject.kind=GameServer,reason=Unhealthy",
      slim: ({ metadata, message, involvedObject }) => ({ metadata, message, involvedObject }),
    });
    this.informer.onChange.add((change) => this.#onEvent(change));
    this.stop = context.reader.onRecord.add(({ commits }) => {
      for (const { commit, changes } of commits) {
        for (const { event, before } of changes) {
          if (event.type !== "GameServerDeleted") continue;
          const server = before as GameServer | undefined;
          if (server?.ending?.inferred) this.#remember(server, commit.id);
        }
      }
    });
  }

  #onEvent({ item, deleted }: InformerChange<KubeEvent>): void {
    const { message = "", involvedObject: server } = item;
    const cause = causeIn(message);
    if (!cause || !server?.uid) return;
    if (deleted) {
      this.#causeByUid.delete(server.uid);
    } else if (!isMigration(this.of(server.uid))) {
      // A migration is never overwritten: Agones then deletes the pod, so other Events can only be consequences.
      this.#causeByUid.set(server.uid, cause);
    }
    this.onCause.emit(keyOf("gs", server));
  }

  #remember({ key, uid }: GameServer, after: string): void {
    this.#deletedUnexplained.set(key, { uid, after });
    for (const oldest of this.#deletedUnexplained.keys()) {
      if (this.#deletedUnexplained.size <= MAX_UNEXPLAINED) break;
      this.#deletedUnexplained.delete(oldest);
    }
  }

  of(uid: string): UnhealthyCause | undefined {
    return this.#causeByUid.get(uid);
  }

  /** Logs an Event that came after the server's ending was logged, or even after its deletion. */
  async explain(key: EntityKey): Promise<void> {
    const server = this.#context.reader.state.server(key);
    const target = server ? { uid: server.uid } : this.#deletedUnexplained.get(key);
    const cause = target && this.of(target.uid);
    if (cause) await report(this.#context, recordCause, { key, ...target, cause });
  }
}
