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
  /** Caught up before the service starts. Services in one process share it. */
  reader: Reader;
  /** The service's own. Whoever started the service stops it afterwards. */
  writer: Writer;
  /** Where a fold of the past starts, since the log may have been trimmed. */
  snapshots: Snapshots;
  /** For what travels beside the log. Nothing that state depends on may. */
  nats: NatsConnection;
  /** The service's own. Every loop that retries reports here, unless its failure is already an obstacle. */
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
