import { OlderServicesError, raiseLevel } from "../../../../shared/service/raise-level.ts";
import type { StartService } from "../../../../shared/service/service.ts";

/** `up` has no other replica to wait for, unless services of its user's share its NATS. Those are left working. */
export const raiseAtStart: StartService = async (context) => {
  await raiseLevel(context).catch((error: unknown) => {
    if (!(error instanceof OlderServicesError)) throw error;
    context.logger.warn({ cause: error.message }, "cannot raise the format level");
  });
  return { async stop() {} };
};
