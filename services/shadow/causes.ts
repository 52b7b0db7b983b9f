import { EVENTS, type KubeObject } from "../../shared/agones/kube-objects.ts";
import type { GameServer } from "../../shared/domain/entities.ts";
import type { EntityKey } from "../../shared/domain/keys.ts";
import { type RuntimeContext, report } from "../../shared/kube/context.ts";
import { Informer } from "../../shared/kube/informer.ts";
import { Listeners } from "../../shared/support/listeners.ts";
import { keyOf } from "./follow.ts";
import { type Cause, causeIn, isMigration, recordCause } from "./rules/cause.ts";

type KubeEvent = KubeObject & { message?: string; involvedObject?: { namespace?: string; name: string; uid?: string } };

/** Of deleted servers, how many can still have their ending explained. */
const UNEXPLAINED_KEPT = 10_000;

/** What Agones's Events say of why servers became Unhealthy. */
export class Causes {
  readonly mirror: Informer<KubeEvent>;
  /** Told of each server about which an Event has come. */
  readonly onNews = new Listeners<EntityKey>();
  readonly stop: () => void;
  readonly #context: RuntimeContext;
  readonly #byUid = new Map<string, Cause>();
  readonly #unexplained = new Map<EntityKey, { uid: string; after: string }>();

  constructor(context: RuntimeContext) {
    this.#context = context;
    this.mirror = new Informer<KubeEvent>({
      ...context,
      type: EVENTS,
      fieldSelector: "involvedObject.kind=GameServer,reason=Unhealthy",
      slim: ({ metadata, message, involvedObject }) => ({ metadata, message, involvedObject }),
    });
    this.mirror.onChange.add(({ item: { message = "", involvedObject: server }, deleted }) => {
      const cause = causeIn(message);
      if (!cause || !server?.uid) return;
      if (deleted) this.#byUid.delete(server.uid);
      // Agones deletes the pod of a server that it has ended, so other Events can only be consequences.
      else if (!isMigration(this.#byUid.get(server.uid))) this.#byUid.set(server.uid, cause);
      this.onNews.emit(keyOf("gs", server));
    });
    this.stop = context.reader.onRecord.add(({ commits }) => {
      for (const { commit, changes } of commits) {
        for (const { event, before } of changes) {
          const server = event.type === "GameServerDeleted" ? (before as GameServer | undefined) : undefined;
          if (server?.ending?.inferred) this.#remember(server, commit.id);
        }
      }
    });
  }

  #remember({ key, uid }: GameServer, after: string): void {
    this.#unexplained.set(key, { uid, after });
    for (const oldest of this.#unexplained.keys()) {
      if (this.#unexplained.size <= UNEXPLAINED_KEPT) break;
      this.#unexplained.delete(oldest);
    }
  }

  of(uid: string): Cause | undefined {
    return this.#byUid.get(uid);
  }

  /** Logs an Event that came after the server's ending was logged, or even after its deletion. */
  async explain(key: EntityKey): Promise<void> {
    const server = this.#context.reader.state.server(key);
    const open = server ? { uid: server.uid } : this.#unexplained.get(key);
    const cause = open && this.of(open.uid);
    if (cause) await report(this.#context, recordCause, { key, ...open, cause });
  }
}
