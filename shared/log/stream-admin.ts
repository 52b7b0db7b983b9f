// The stream as a whole: what is wrong with it, and the steps that put another in its place.
import { DiscardPolicy, type JetStreamManager, type NatsConnection, StorageType } from "nats";
import { BUCKET } from "./bucket.ts";
import { apiCode, STREAM, STREAM_NOT_FOUND, SUBJECT } from "./nats-log.ts";
import type { Witness } from "./witness.ts";

const LOG_ID_KEY = "matchyard.logId";
const REPLACES_KEY = "matchyard.replaces";
/** While the stream listens here and not on the log's subject, no service can write to it. */
const CLOSED_SUBJECT = "matchyard.recovery";
const TRIAL_STREAM = `${STREAM}_TRIAL`;
const TRIAL_SUBJECT = "matchyard.trial";
const TOO_MANY_STREAMS = 10027;
const REQUEST_TIMEOUT_MS = 5_000;

export interface StreamFacts {
  logId: string;
  first: number;
  position: number;
  /** How many records between those two are not there. */
  missing: number;
  closed: boolean;
  replicas: number;
  createdMs: number;
  /** Only for a log that a recovery began. */
  replaces?: string[];
}

export interface NewLog extends Required<Pick<StreamFacts, "logId" | "first" | "replicas" | "replaces">> {
  /** The one at `first`. */
  record: Uint8Array;
}

/** A witness of a log from before the recovery says nothing about the recovered one. */
export const supersedes = ({ logId, replaces, createdMs }: StreamFacts, witness: Witness): boolean =>
  logId !== witness.logId &&
  replaces !== undefined &&
  (replaces.includes(witness.logId) || witness.timeMs <= createdMs);

/** The damage that shows without reading a record. */
export function damageOf(stream: StreamFacts | undefined, witness: Witness | undefined): string | undefined {
  if (!stream) return `the stream ${STREAM} does not exist`;
  const { logId, position, missing, closed } = stream;
  if (closed) return "a recovery is under way, or was interrupted";
  if (missing > 0) return `the log has a gap: it lacks ${missing} of the records up to position ${position}`;
  if (!witness || supersedes(stream, witness)) return undefined;
  if (witness.logId !== logId) return `the log was replaced: its id is ${logId}, and the witness saw ${witness.logId}`;
  if (witness.position <= position) return undefined;
  return `the log ends at position ${position}, but the witness saw ${witness.position}`;
}

export class StreamAdmin {
  readonly #connection: NatsConnection;

  constructor(connection: NatsConnection) {
    this.#connection = connection;
  }

  #manager(): Promise<JetStreamManager> {
    return this.#connection.jetstreamManager({ timeout: REQUEST_TIMEOUT_MS, checkAPI: false });
  }

  async #info(name: string) {
    try {
      return await (await this.#manager()).streams.info(name);
    } catch (error) {
      if (apiCode(error) === STREAM_NOT_FOUND) return undefined;
      throw error;
    }
  }

  async inspect(): Promise<StreamFacts | undefined> {
    const info = await this.#info(STREAM);
    if (!info) return undefined;
    if (info.cluster && !info.cluster.leader) throw new Error(`the stream ${STREAM} has no leader`);
    const { config, state } = info;
    const first = Math.max(state.first_seq, 1);
    const replaces = config.metadata?.[REPLACES_KEY];
    return {
      logId: config.metadata?.[LOG_ID_KEY] ?? "",
      first,
      position: state.last_seq,
      missing: state.last_seq + 1 - first - state.messages,
      closed: config.subjects.includes(CLOSED_SUBJECT),
      replicas: config.num_replicas,
      createdMs: Date.parse(info.created),
      ...(replaces && { replaces: JSON.parse(replaces) }),
    };
  }

  /** If so, there has been a log here. */
  async hasSnapshots(): Promise<boolean> {
    return (await this.#info(`OBJ_${BUCKET}`)) !== undefined;
  }

  /** How many copies the snapshots have, which is how many the log had. */
  async snapshotReplicas(): Promise<number | undefined> {
    return (await this.#info(`OBJ_${BUCKET}`))?.config.num_replicas;
  }

  async close(): Promise<void> {
    await (await this.#manager()).streams.update(STREAM, { subjects: [CLOSED_SUBJECT] });
  }

  async #remove(name: string): Promise<void> {
    if (await this.#info(name)) await (await this.#manager()).streams.delete(name);
  }

  async #begin(name: string, subject: string, log: NewLog): Promise<void> {
    const manager = await this.#manager();
    await this.#remove(name);
    await manager.streams.add({
      name,
      subjects: [subject],
      storage: StorageType.File,
      num_replicas: log.replicas,
      discard: DiscardPolicy.New,
      allow_direct: false,
      metadata: { [LOG_ID_KEY]: log.logId, [REPLACES_KEY]: JSON.stringify(log.replaces) },
    });
    // Not the stream's `first_seq`: with that, some releases of NATS purge the stream whenever they restart.
    if (log.first > 1) await manager.streams.purge(name, { seq: log.first });
    const { seq } = await manager.jetstream().publish(subject, log.record);
    if (seq !== log.first) throw new Error(`NATS put the first record at ${seq} and not at ${log.first}`);
  }

  /** Takes the steps of `replace` on a stream of another name, to see that NATS can, and removes that again. */
  async rehearse(log: NewLog): Promise<void> {
    try {
      await this.#begin(TRIAL_STREAM, TRIAL_SUBJECT, log);
    } catch (error) {
      // The old stream will give up its place.
      if (apiCode(error) === TOO_MANY_STREAMS && (await this.#info(STREAM))) return;
      await this.#remove(TRIAL_STREAM).catch(() => {});
      throw error;
    }
    await this.#remove(TRIAL_STREAM);
  }

  /** Services see the new log only once its first record is in it. */
  async replace(log: NewLog): Promise<void> {
    await this.#begin(STREAM, CLOSED_SUBJECT, log);
    await (await this.#manager()).streams.update(STREAM, { subjects: [SUBJECT] });
  }
}
