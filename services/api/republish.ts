import { type EventView, eventViews } from "../../shared/log/event-views.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { messageOf } from "../../shared/support/errors.ts";

/** A name may hold dots, which would split it into several tokens. */
const token = (text: string): string =>
  text.replace(/[^\w-]/gu, (character) => Buffer.from(character).toString("hex").toUpperCase().replace(/../g, "%$&")) ||
  "%";

export const subjectOf = ({ type, entity }: Pick<EventView, "type" | "entity">): string =>
  ["matchyard", "events", type, ...entity.split("/").map(token)].join(".");

/** Best effort, and never for history. Returns the function that stops it. */
export function republish({ reader, nats, logger }: ServiceContext): () => void {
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
