// Inspects the log's stream for damage, and replaces it with a new one for a recovery.
import type { JetStreamManager, NatsConnection, StreamInfo } from "nats";
import { BUCKET_STREAM } from "./bucket.ts";
import { apiErrorCode, findStream, lacksLeader, managerOf, TOO_MANY_STREAMS } from "./jetstream.ts";
import { LOG_ID_KEY, type LogStreamOptions, logStreamConfig, REPLACES_KEY, STREAM, SUBJECT } from "./nats-log.ts";
import type { Witness } from "./witness.ts";

/** While the stream listens here and not on the log's subject, no service can write to it. */
const CLOSED_SUBJECT = "matchyard.recovery";
const TRIAL_STREAM = `${STREAM}_TRIAL`;
const TRIAL_SUBJECT = "matchyard.trial";
const REQUEST_TIMEOUT_MS = 5_000;

/** A recovery saves these fields as the first line of its file of old records. */
export interface StreamStatus {
  logId: string;
  first: number;
  position: number;
  /** How many records between `first` and `position` are not there. */
  missing: number;
  /** A recovery has closed it to writes. */
  closed: boolean;
  replicas: number;
  createdMs: number;
  /** For a log that a recovery began: the ids of the logs that it replaced. */
  replaces?: string[];
}

export interface NewLog extends Required<LogStreamOptions> {
  /** The position of its first record. */
  first: number;
  firstRecord: Uint8Array;
}

/** A witness of a log from before a recovery says nothing about the log that the recovery began. */
function predatesRecovery(witness: Witness, { logId, replaces, createdMs }: StreamStatus): boolean {
  if (logId === witness.logId || replaces === undefined) return false;
  return replaces.includes(witness.logId) || witness.timeMs <= createdMs;
}

/** Describes the damage that shows without reading a record, if there is any. */
export function damageOf(stream: StreamStatus | undefined, witness: Witness | undefined): string | undefined {
  if (!stream) return `the stream ${STREAM} does not exist`;
  const { logId, position, missing, closed } = stream;
  if (closed) return "a recovery is under way, or was interrupted";
  if (missing > 0) return `the log has a gap: it lacks ${missing} of the records up to position ${position}`;
  if (!witness || predatesRecovery(witness, stream)) return undefined;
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
    return managerOf(this.#connection, REQUEST_TIMEOUT_MS);
  }

  async #info(name: string): Promise<StreamInfo | undefined> {
    return findStream(await this.#manager(), name);
  }

  async inspect(): Promise<StreamStatus | undefined> {
    const info = await this.#info(STREAM);
    if (!info) return undefined;
    if (lacksLeader(info)) throw new Error(`the stream ${STREAM} has no leader`);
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

  /** If there are snapshots, there has been a log here. */
  async hasSnapshots(): Promise<boolean> {
    const info = await this.#info(BUCKET_STREAM);
    return info !== undefined;
  }

  /** How many copies the snapshots have, which is how many the log had. */
  async snapshotReplicas(): Promise<number | undefined> {
    const info = await this.#info(BUCKET_STREAM);
    return info?.config.num_replicas;
  }

  /** Keeps services from writing to the log. */
  close(): Promise<void> {
    return this.#listenOn(CLOSED_SUBJECT);
  }

  async #listenOn(subject: string): Promise<void> {
    const { streams } = await this.#manager();
    await streams.update(STREAM, { subjects: [subject] });
  }

  async #remove(name: string): Promise<void> {
    const manager = await this.#manager();
    if (await findStream(manager, name)) await manager.streams.delete(name);
  }

  /** Deletes the stream `name` if it exists, and makes it anew with the log's first record in it. */
  async #recreate(name: string, subject: string, log: NewLog): Promise<void> {
    const manager = await this.#manager();
    await this.#remove(name);
    await manager.streams.add({ ...logStreamConfig(log), name, subjects: [subject] });
    // A purge sets the first position. With `first_seq`, some releases of NATS purge the stream at each restart.
    if (log.first > 1) await manager.streams.purge(name, { seq: log.first });
    const { seq } = await manager.jetstream().publish(subject, log.firstRecord);
    if (seq !== log.first) throw new Error(`NATS put the first record at ${seq} and not at ${log.first}`);
  }

  /** Takes the steps of `replace` on a stream of another name, to see that NATS can, and removes that again. */
  async rehearse(log: NewLog): Promise<void> {
    try {
      await this.#recreate(TRIAL_STREAM, TRIAL_SUBJECT, log);
    } catch (error) {
      // The real replacement deletes the old stream first, so the limit on streams will not stop it.
      if (apiErrorCode(error) === TOO_MANY_STREAMS && (await this.#info(STREAM))) return;
      await this.#remove(TRIAL_STREAM).catch(() => {});
      throw error;
    }
    await this.#remove(TRIAL_STREAM);
  }

  /** Services see the new log only once its first record is in it. */
  async replace(log: NewLog): Promise<void> {
    await this.#recreate(STREAM, CLOSED_SUBJECT, log);
    await this.#listenOn(SUBJECT);
  }
}
