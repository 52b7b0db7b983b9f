// Raises the log's format level, after checking that every connected service could read the new one.
import type { NatsConnection } from "nats";
import { z } from "zod";
import { NEWEST_LEVEL, releaseFor } from "../domain/format.ts";
import { raiseFormat } from "../domain/raise-format.ts";
import { UnavailableError } from "../log/errors.ts";
import { apiErrorCode, CONSUMER_NOT_FOUND, managerOf } from "../log/jetstream.ts";
import { levelOfConsumer } from "../log/nats-feed.ts";
import { STREAM } from "../log/nats-log.ts";
import { type Clock, sleep } from "../support/clock.ts";
import { messageOf, UserError } from "../support/errors.ts";
import type { ServiceContext } from "./service.ts";

export class OlderServicesError extends UserError {}

const REQUEST_TIMEOUT_MS = 2_000;
/** One check is not enough: a service that has just lost its consumer makes another within a quarter of a second. */
const CHECKS = 3;
const BETWEEN_CHECKS_MS = 400;

const consumerNamesSchema = z.object({ consumers: z.array(z.string()) });

/** The client's `list` is not used, because it silently leaves out the consumers of a server that does not answer. */
async function consumerNames(nats: NatsConnection): Promise<string[]> {
  try {
    const response = await nats.request(`$JS.API.CONSUMER.NAMES.${STREAM}`, "", { timeout: REQUEST_TIMEOUT_MS });
    const body = response.json<{ error?: { description: string } }>();
    if (body.error) throw new Error(body.error.description);
    return consumerNamesSchema.parse(body).consumers;
  } catch (error) {
    throw new UnavailableError(`NATS did not say which services are connected: ${messageOf(error)}`);
  }
}

/**
 * NATS keeps the consumer of a service that has ended for a while. One that is in use is waiting for records, or has
 * been given some since the last check. `deliveredCounts` carries the counts from one check to the next.
 */
async function isInUse(nats: NatsConnection, name: string, deliveredCounts: Map<string, number>): Promise<boolean> {
  try {
    const { consumers } = await managerOf(nats, REQUEST_TIMEOUT_MS);
    const info = await consumers.info(STREAM, name);
    const delivered = info.delivered.consumer_seq;
    const deliveredEarlier = deliveredCounts.get(name) ?? delivered;
    deliveredCounts.set(name, delivered);
    return info.num_waiting > 0 || delivered > deliveredEarlier;
  } catch (error) {
    // Without an answer, nothing shows that its service is gone.
    return apiErrorCode(error) !== CONSUMER_NOT_FOUND;
  }
}

/** How many connected services cannot read `level`. */
async function countOlderReaders(nats: NatsConnection, clock: Clock, level: number): Promise<number> {
  const deliveredCounts = new Map<string, number>();
  for (let check = 0; check < CHECKS; check++) {
    if (check > 0) await sleep(clock, BETWEEN_CHECKS_MS);
    const names = await consumerNames(nats);
    const olderNames = names.filter((name) => (levelOfConsumer(name) ?? level) < level);
    const inUse = await Promise.all(olderNames.map((name) => isInUse(nats, name, deliveredCounts)));
    const count = inUse.filter(Boolean).length;
    if (count > 0) return count;
  }
  return 0;
}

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
