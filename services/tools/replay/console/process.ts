// The process that reads history for the console. The api starts it when asked, and it ends with the api.
import type { Fault, WorkerRequest, WorkerResponse, WorkerSetup } from "../../../../shared/console/messages.ts";
import { LogDamagedError, UnavailableError } from "../../../../shared/log/errors.ts";
import { Snapshots } from "../../../../shared/log/snapshots.ts";
import { reachLog } from "../../../../shared/service/connect.ts";
import { createLogger } from "../../../../shared/service/logger.ts";
import { systemClock } from "../../../../shared/support/clock.ts";
import { messageOf, UserError } from "../../../../shared/support/errors.ts";
import { Historian } from "./historian.ts";

function faultOf(error: unknown): Fault {
  const message = messageOf(error);
  if (error instanceof UnavailableError) return { reason: "Unavailable", message };
  if (error instanceof LogDamagedError) return { reason: "LogDamaged", message };
  if (error instanceof UserError) return { reason: "Invalid", message };
  return { reason: "Internal", message: error instanceof Error ? (error.stack ?? message) : message };
}

async function open(nats: WorkerSetup): Promise<Historian> {
  // Faults go to the api, which logs them.
  const logger = createLogger("silent");
  const log = await reachLog(nats, logger);
  return new Historian({ log, snapshots: new Snapshots(log, logger), clock: systemClock });
}

const report = (message: WorkerResponse) => process.send?.(message);

process.once("disconnect", () => process.exit());
process.once("message", (setup: WorkerSetup) => {
  const opening = open(setup);
  process.on("message", ({ id, ...asked }: WorkerRequest) => {
    opening
      .then((historian) => historian.ask(asked))
      .then(
        (reply) => report({ id, reply }),
        (error: unknown) => report({ id, fault: faultOf(error) }),
      );
  });
});
