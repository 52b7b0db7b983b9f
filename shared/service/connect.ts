// Connects to NATS as the settings say, and opens the log on it.
import { type ConnectionOptions, connect, ErrorCode, type NatsConnection, NatsError } from "nats";
import type { Logger } from "pino";
import { stayWithMajority } from "../log/nats-failover.ts";
import { NatsLog } from "../log/nats-log.ts";
import { SOCKET_OPTIONS, watchNatsSockets } from "../log/nats-sockets.ts";
import { StreamAdmin } from "../log/stream-admin.ts";
import { readWitness } from "../log/witness.ts";
import type { Settings } from "../settings/settings.ts";
import { sleep, systemClock } from "../support/clock.ts";
import { messageOf, UserError } from "../support/errors.ts";

const RETRY_MS = 250;
/** `sync_interval` and stream metadata came with this release. */
const OLDEST_SERVER = { major: 2, minor: 10 };

export type NatsSettings = Pick<Settings, "nats.url" | "nats.token" | "nats.replicas"> &
  Partial<Pick<Settings, "witness.file">>;

function serverUrl(text: string): URL {
  const url = URL.parse(text.includes("://") ? text : `nats://${text}`);
  // The text is not repeated, as it may hold a password.
  if (!url?.host) throw new UserError("nats.url must look like nats://HOST:PORT");
  return url;
}

/** A user and password in the URL come first, then `nats.token`. A user without a password is a token. */
function credentialOptions(url: URL | undefined, tokenSetting: string): ConnectionOptions {
  const user = decodeURIComponent(url?.username ?? "");
  const pass = decodeURIComponent(url?.password ?? "");
  if (pass) return { user, pass };
  const token = tokenSetting || user;
  return token ? { token } : {};
}

function connectionOptions(settings: NatsSettings): ConnectionOptions {
  if (!settings["nats.url"]) throw new UserError("set nats.url to say where NATS is");
  const urls = settings["nats.url"].split(",").map((text) => serverUrl(text.trim()));
  return {
    servers: urls.map((url) => url.host),
    ...credentialOptions(urls[0], settings["nats.token"]),
    ...(urls[0]?.protocol === "tls:" && { tls: {} }),
    name: "matchyard",
    ...SOCKET_OPTIONS,
    maxReconnectAttempts: -1,
    reconnectTimeWait: RETRY_MS,
    // A credential that is refused for a while, during a rotation say, must not end the reconnecting.
    ignoreAuthErrorAbort: true,
    noAsyncTraces: true,
  };
}

function checkServer({ info }: NatsConnection): void {
  const [major = 0, minor = 0] = (info?.version ?? "").split(".").map(Number);
  const oldest = OLDEST_SERVER;
  if (major < oldest.major || (major === oldest.major && minor < oldest.minor)) {
    throw new UserError(`NATS ${info?.version} cannot fsync each write; use ${oldest.major}.${oldest.minor} or later`);
  }
  if (!info?.jetstream) throw new UserError("this NATS server has JetStream switched off");
}

/** Connects, and makes the stream if there has never been one. One that was lost is left for readers to report. */
export function openLog(settings: NatsSettings, logger: Logger, signal?: AbortSignal): Promise<NatsLog> {
  return connectToLog(settings, logger, signal, async (log) => {
    // A witness or a snapshot shows that there has been a log.
    if (await readWitness(settings["witness.file"] ?? "")) return;
    if (await new StreamAdmin(log.connection).hasSnapshots()) return;
    await log.create(settings["nats.replicas"]);
  });
}

/** Connects without making a stream. It retries until `signal` aborts, but fails at once on a mistake in the set-up. */
export async function connectToLog(
  settings: NatsSettings,
  logger: Logger,
  signal?: AbortSignal,
  prepare?: (log: NatsLog) => Promise<void>,
): Promise<NatsLog> {
  const options = connectionOptions(settings);
  watchNatsSockets();
  let hasWarned = false;
  while (true) {
    let connection: NatsConnection | undefined;
    try {
      connection = await connect(options);
      checkServer(connection);
      const log = await NatsLog.on(connection);
      void stayWithMajority(log, options, logger);
      await prepare?.(log);
      return log;
    } catch (error) {
      await connection?.close();
      if (error instanceof UserError) throw error;
      if (error instanceof NatsError && error.code === ErrorCode.AuthorizationViolation) {
        throw new UserError("NATS refused the credential; check nats.token");
      }
      if (!hasWarned) logger.warn({ servers: options.servers, cause: messageOf(error) }, "waiting for NATS");
      hasWarned = true;
      await sleep(systemClock, RETRY_MS, signal);
      if (signal?.aborted) throw new UserError(`cannot reach NATS at ${options.servers}: ${messageOf(error)}`);
    }
  }
}
