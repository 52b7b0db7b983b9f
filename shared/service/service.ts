// What the launcher gives a service at its start, and what it gets back.
import type { NatsConnection } from "nats";
import type { Logger } from "pino";
import type { Reader } from "../log/reader.ts";
import type { Snapshots } from "../log/snapshots.ts";
import type { Writer } from "../log/writer.ts";
import type { Settings } from "../settings/settings.ts";
import type { Clock } from "../support/clock.ts";
import type { FailingWork } from "./failing-work.ts";

export interface ServiceContext {
  settings: Settings;
  logger: Logger;
  clock: Clock;
  /** It is caught up before the service starts. Services in one process share it. */
  reader: Reader;
  /** Each service has its own. Whoever started the service stops it afterwards. */
  writer: Writer;
  /** A fold of the past starts from one of these, since the log may have been trimmed. */
  snapshots: Snapshots;
  /** For messages that bypass the log. The state must never depend on one of those. */
  nats: NatsConnection;
  /** Each service has its own. Every loop that retries reports here, unless its failure makes the service not ready. */
  failing: FailingWork;
}

export interface RunningService {
  /** Where it listens, by name: a URL, or host:port for gRPC. */
  endpoints?: Record<string, string>;
  /** Why it is not ready, if it has a reason beyond those of its writer. */
  notReadyReason?(): string | undefined;
  /** In Prometheus's text format. */
  metrics?(): Promise<string>;
  stop(): Promise<void>;
}

/** What `services/NAME/service.ts` exports as `start`. It resolves once the service is at work. */
export type StartService = (context: ServiceContext) => Promise<RunningService>;
