import { NEWEST_LEVEL, releaseFor } from "../domain/format.ts";
import { raiseFormat } from "../domain/raise-format.ts";
import { countOlderReaders } from "../log/older-readers.ts";
import { UserError } from "../support/errors.ts";
import type { ServiceContext } from "./service.ts";

export class OlderServicesError extends UserError {}

/** Raises the log to the newest format level, unless that would stop a service. Resolves with whether it was lower. */
export async function raiseLevel({ reader, writer, nats, clock, logger }: ServiceContext): Promise<boolean> {
  await reader.catchUp();
  const { level } = reader.state;
  if (level >= NEWEST_LEVEL) return false;
  const older = await countOlderReaders(nats, clock, NEWEST_LEVEL);
  if (older > 0) {
    const services = older === 1 ? "1 connected service is" : `${older} connected services are`;
    throw new OlderServicesError(
      `the format level stays at ${level}: ${services} older than ${releaseFor(NEWEST_LEVEL)}, and could not read ` +
        `level ${NEWEST_LEVEL}. Upgrade or stop every service, then run \`matchyard format raise\``,
    );
  }
  await writer.commit(raiseFormat, NEWEST_LEVEL);
  logger.info({ from: level, to: NEWEST_LEVEL }, "raised the format level");
  return true;
}
