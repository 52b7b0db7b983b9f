// Finds the services that follow the log and could not read a higher format level.
import type { NatsConnection } from "nats";
import { z } from "zod";
import { type Clock, sleep } from "../support/clock.ts";
import { messageOf } from "../support/errors.ts";
import { UnavailableError } from "./errors.ts";
import { apiCode, STREAM } from "./nats-log.ts";
import { levelOfReader } from "./reader-names.ts";

const REQUEST_TIMEOUT_MS = 2_000;
const CONSUMER_NOT_FOUND = 10014;
/** A service that has just lost its consumer makes another within a quarter of a second. */
const LOOKS = 3;
const BETWEEN_LOOKS_MS = 400;

const namesAnswer = z.object({ consumers: z.array(z.string()) });

/** Not the client's `list`, which silently leaves out the consumers of a server that does not answer. */
async function olderConsumers(nats: NatsConnection, level: number): Promise<string[]> {
  const answer = await nats.request(`$JS.API.CONSUMER.NAMES.${STREAM}`, "", { timeout: REQUEST_TIMEOUT_MS });
  const { error } = answer.json<{ error?: { description: string } }>();
  if (error) throw new Error(error.description);
  return namesAnswer.parse(answer.json()).consumers.filter((name) => (levelOfReader(name) ?? level) < level);
}

/** NATS keeps the consumer of a service that has ended for a while. One that is in use waits for records, or gets some. */
async function isInUse(nats: NatsConnection, name: string, delivered: Map<string, number>): Promise<boolean> {
  try {
    const { consumers } = await nats.jetstreamManager({ timeout: REQUEST_TIMEOUT_MS, checkAPI: false });
    const info = await consumers.info(STREAM, name);
    const earlier = delivered.get(name) ?? info.delivered.consumer_seq;
    delivered.set(name, info.delivered.consumer_seq);
    return info.num_waiting > 0 || info.delivered.consumer_seq > earlier;
  } catch (error) {
    // Without an answer, nothing shows that its service is gone.
    return apiCode(error) !== CONSUMER_NOT_FOUND;
  }
}

/** How many connected services cannot read `level`. */
export async function countOlderReaders(nats: NatsConnection, clock: Clock, level: number): Promise<number> {
  const delivered = new Map<string, number>();
  for (let look = 0; look < LOOKS; look++) {
    if (look > 0) await sleep(clock, BETWEEN_LOOKS_MS);
    const names = await olderConsumers(nats, level).catch((error: unknown) => {
      throw new UnavailableError(`NATS did not say which services are connected: ${messageOf(error)}`);
    });
    const inUse = (await Promise.all(names.map((name) => isInUse(nats, name, delivered)))).filter(Boolean);
    if (inUse.length > 0) return inUse.length;
  }
  return 0;
}
