import { isShadow } from "../../../shared/domain/shadow.ts";
import type { StartService } from "../../../shared/service/service.ts";
import { UserError } from "../../../shared/support/errors.ts";

const REFUSAL =
  "this log is a shadow's record of Agones, and acting on it could end matches. " +
  "Export it, uninstall, delete the volumes of NATS, and install anew (docs/shadow.md)";

/** For every service that acts on game servers. */
export const refusingShadowLogs =
  (start: StartService): StartService =>
  async (context) => {
    const { reader, logger } = context;
    if (isShadow(reader.state)) throw new UserError(REFUSAL);
    // A recorder may yet claim a log that is empty. An orderly stop would let this service see its first servers.
    const check = () => {
      if (!isShadow(reader.state)) return;
      logger.fatal(REFUSAL);
      process.exit(1);
    };
    reader.onRecord.add(check);
    reader.onCurrent.add(check);
    return start(context);
  };
