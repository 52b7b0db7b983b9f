// The process that reads history for the console. The api starts it when asked, and it ends with the api.
import type { WorkerFault, WorkerRequest, WorkerResponse, WorkerSetup } from "../../../../shared/console/messages.ts";
import { LogDamagedError, UnavailableError } from "../../../../shared/log/errors.ts";
import { Snapshots } from "../../../../shared/log/snapshots.ts";
import { connectToLog } from "../../../../shared/service/connect.ts";
import { createLogger } from "../../../../shared/service/logger.ts";
import { systemClock } from "../../../../shared/support/clock.ts";
import { messageOf, UserError } from "../../../../shared/support/errors.ts";
import { QueryHandler } from "./query-handler.ts";

function faultOf(error: unknown): WorkerFault {
  const message = messageOf(error);
  if (error instanceof UnavailableError) return { reason: "Unavailable", message };
  if (error instanceof LogDamagedError) return { reason: "LogDamaged", message };
  if (error instanceof UserError) return { reason: "Invalid", message };
  return { reason: "Internal", message: error instanceof Error ? (error.stack ?? message) : message };
}

async function open(nats: WorkerSetup): Promise<QueryHandler> {
  // Faults go to the api, which logs them.
  const logger = createLogger("silent");
  const log = await connectToLog(nats, logger);
  return new QueryHandler({ log, snapshots: new Snapshots(log, logger), clock: systemClock });
}

const respond = (message: WorkerResponse) => process.send?.(message);

process.once("disconnect", () => process.exit());
process.once("message", (setup: WorkerSetup) => {
  const opening = open(setup);
  process.on("message", ({ id, ...query }: WorkerRequest) => {
    opening
      .then((handler) => handler.ask(query))
      .then(
        (reply) => respond({ id, reply }),
        (error: unknown) => respond({ id, fault: faultOf(error) }),
      );
  });
});
