// Moves a connection away from a NATS server that is cut off from its peers. Such a server keeps its clients and
// answers their pings, so they never leave by themselves. A connection moves only on proof that another server does
// better: moving breaks feeds and loses answers, and gains nothing during an election or when all servers are down.
import { type ConnectionOptions, connect, type NatsConnection } from "nats";
import type { Logger } from "pino";
import { sleep, systemClock } from "../support/clock.ts";
import { apiErrorCode, LEADER_TRUSTED_MS, majorityHeardAgoMs, managerOf, STREAM_NOT_FOUND } from "./jetstream.ts";
import { type NatsLog, STREAM } from "./nats-log.ts";

/** A lone server can join a cluster only by restarting. */
const CHECK_LONE_SERVER_EVERY_MS = 5_000;
const REQUEST_TIMEOUT_MS = 1_000;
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
    const manager = await managerOf(connection, REQUEST_TIMEOUT_MS);
    return askedMs - majorityHeardAgoMs(await manager.streams.info(STREAM));
  } catch (error) {
    return apiErrorCode(error) === STREAM_NOT_FOUND ? askedMs : -Infinity;
  }
}

/** Tries one server, chosen by the client or by whatever balances the address. */
async function anotherServerHasContact(options: ConnectionOptions, ownId: string, sinceMs: number): Promise<boolean> {
  const trial = await connect({ ...options, reconnect: false }).catch(() => undefined);
  if (!trial) return false;
  try {
    return trial.info?.server_id !== ownId && (await lastContactMs(trial)) > sinceMs;
  } finally {
    await trial.close();
  }
}

/** Reconnects until it is on another server, because one address for all servers may lead to the same one again. */
async function leave(connection: NatsConnection, serverId: string): Promise<void> {
  const untilMs = monotonic() + MOVE_WITHIN_MS;
  while (monotonic() < untilMs && !connection.isClosed()) {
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
  /** When the present search began. The contact was lost at some time before that. */
  let searchBeganMs: number | undefined;

  async function mayBeCutOff(): Promise<boolean> {
    // A lone server has no peers, and while there is no server the client looks for one by itself.
    const latestMs = connection.info?.cluster ? await lastContactMs(connection) : monotonic();
    contactMs = Math.max(contactMs, latestMs);
    return monotonic() - contactMs > LEADER_TRUSTED_MS && !connection.isClosed();
  }

  async function moveIfBetterElsewhere(lostByMs: number): Promise<void> {
    if (!connection.info) return;
    const { server_id: id, server_name: name, connect_urls: advertised = [] } = connection.info;
    const servers = [options.servers ?? [], advertised].flat();
    // The other contact must be a new one: a leader that is cut off too may have had one a moment after ours.
    if (!(await anotherServerHasContact({ ...options, servers }, id, lostByMs))) return;
    // An election may have ended in the meantime.
    if (!(await mayBeCutOff()) || connection.info?.server_id !== id) return;
    logger.warn({ server: name }, "this NATS server is cut off from the stream's majority; moving to another");
    await leave(connection, id);
  }

  while (!closed.signal.aborted) {
    searchBeganMs = (await mayBeCutOff()) ? (searchBeganMs ?? monotonic()) : undefined;
    if (monotonic() - contactMs > FEEDS_TRUSTED_MS) log.breakFeeds();
    if (searchBeganMs !== undefined) await moveIfBetterElsewhere(searchBeganMs);
    const isLone = connection.info !== undefined && !connection.info.cluster;
    // While the last contact is trusted, no answer could start a search. Asking is most of an idle service's work.
    const trustedForMs = isLone ? CHECK_LONE_SERVER_EVERY_MS : contactMs + LEADER_TRUSTED_MS - monotonic();
    await sleep(systemClock, Math.max(trustedForMs, SEARCH_EVERY_MS), closed.signal);
  }
}
