// A NATS server that is cut off from its peers keeps its clients and answers their pings, so they never leave by
// themselves. Here a connection leaves, but only on proof that another server does better: leaving breaks feeds and
// loses answers, and gains nothing during an election or when the whole cluster is down.
import { type ConnectionOptions, connect, type NatsConnection } from "nats";
import type { Logger } from "pino";
import { sleep, systemClock } from "../support/clock.ts";
import { LEADER_TRUSTED_MS, majorityHeardAgoMs } from "./leader.ts";
import { apiCode, type NatsLog, STREAM, STREAM_NOT_FOUND } from "./nats-log.ts";

const ASK_EVERY_MS = 1_000;
const ANSWER_WITHIN_MS = 1_000;
const SEARCH_EVERY_MS = 250;
/** Longer than an election. A feed from a server that is cut off looks sound, but brings nothing new. */
const FEEDS_TRUSTED_MS = 15_000;
const MOVE_WITHIN_MS = 5_000;
const MOVE_POLL_MS = 25;

const { monotonic } = systemClock;

/** The latest time at which the stream's leader, as reached through this connection, surely had its majority. */
async function lastContactMs(connection: NatsConnection): Promise<number> {
  const askedMs = monotonic();
  try {
    const manager = await connection.jetstreamManager({ timeout: ANSWER_WITHIN_MS, checkAPI: false });
    return askedMs - majorityHeardAgoMs(await manager.streams.info(STREAM));
  } catch (error) {
    return apiCode(error) === STREAM_NOT_FOUND ? askedMs : -Infinity;
  }
}

/** Tries one server, chosen by the client or by whatever balances the address. */
async function anotherHasContact(options: ConnectionOptions, ownId: string, sinceMs: number): Promise<boolean> {
  const trial = await connect({ ...options, reconnect: false }).catch(() => undefined);
  if (!trial) return false;
  try {
    return trial.info?.server_id !== ownId && (await lastContactMs(trial)) > sinceMs;
  } finally {
    await trial.close();
  }
}

/** One address for all servers may lead to the same one again. */
async function leave(connection: NatsConnection, serverId: string): Promise<void> {
  for (const untilMs = monotonic() + MOVE_WITHIN_MS; monotonic() < untilMs && !connection.isClosed(); ) {
    const attachedTo = connection.info?.server_id;
    if (attachedTo === serverId) await connection.reconnect();
    else if (attachedTo) return;
    await sleep(systemClock, MOVE_POLL_MS);
  }
}

/** Runs until the connection closes, and never rejects. */
export async function stayWithMajority(log: NatsLog, options: ConnectionOptions, logger: Logger): Promise<void> {
  const { connection } = log;
  const closed = new AbortController();
  void connection.closed().then(() => closed.abort());
  let contactMs = monotonic();

  async function isInDoubt(): Promise<boolean> {
    // A lone server has no peers, and while there is no server the client looks for one by itself.
    contactMs = Math.max(contactMs, connection.info?.cluster ? await lastContactMs(connection) : monotonic());
    return monotonic() - contactMs > LEADER_TRUSTED_MS && !connection.isClosed();
  }

  async function moveIfBetterElsewhere(): Promise<void> {
    if (!connection.info) return;
    const { server_id: id, server_name: name, connect_urls: advertised = [] } = connection.info;
    const servers = [options.servers ?? [], advertised].flat();
    // Not just any later contact: a leader that has been cut off may have had one a moment after ours.
    if (!(await anotherHasContact({ ...options, servers }, id, contactMs + LEADER_TRUSTED_MS))) return;
    // An election may have ended in between.
    if (!(await isInDoubt()) || connection.info?.server_id !== id) return;
    logger.warn({ server: name }, "this NATS server is cut off from the stream's majority; moving to another");
    await leave(connection, id);
  }

  while (!closed.signal.aborted) {
    const inDoubt = await isInDoubt();
    if (monotonic() - contactMs > FEEDS_TRUSTED_MS) log.breakFeeds();
    if (inDoubt) await moveIfBetterElsewhere();
    await sleep(systemClock, inDoubt ? SEARCH_EVERY_MS : ASK_EVERY_MS, closed.signal);
  }
}
