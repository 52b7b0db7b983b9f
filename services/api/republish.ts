// Publishes each live event on a plain NATS subject, `matchyard.events.TYPE.KIND.…`, for other programs to subscribe to.
import { type EventView, eventViews } from "../../shared/log/event-views.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { messageOf } from "../../shared/support/errors.ts";

const percentEncode = (character: string): string =>
  Buffer.from(character).toString("hex").toUpperCase().replace(/../g, "%$&");

/** A name may hold dots, which would split it into several tokens. A token cannot be empty either. */
const subjectToken = (text: string): string => (text === "" ? "%" : text.replace(/[^\w-]/gu, percentEncode));

const subjectOf = ({ type, entity }: EventView): string =>
  ["matchyard", "events", type, ...entity.split("/").map(subjectToken)].join(".");

/** Delivery is best effort, and history is never published. Returns the function that stops it. */
export function republishEvents({ reader, nats, logger }: ServiceContext): () => void {
  return reader.onRecord.add((record) => {
    if (!reader.current) return;
    for (const event of eventViews(record)) {
      try {
        nats.publish(subjectOf(event), JSON.stringify(event));
      } catch (error) {
        logger.debug({ position: event.position, cause: messageOf(error) }, "an event was not republished");
      }
    }
  });
}
