// Publishes each live event on a plain NATS subject, `matchyard.events.TYPE.KIND.…`, for other programs to subscribe to.
import { type EventView, eventViews } from "../../shared/log/event-views.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import { messageOf } from "../../shared/support/errors.ts";

/** A write to the socket costs more than the events in it, so those that soon follow a write share the next one. */
const PAUSE_MS = 50;

const percentEncode = (character: string): string =>
  Buffer.from(character).toString("hex").toUpperCase().replace(/../g, "%$&");

/** A name may hold dots, which would split it into several tokens. A token cannot be empty either. */
const subjectToken = (text: string): string => (text === "" ? "%" : text.replace(/[^\w-]/gu, percentEncode));

const subjectOf = ({ type, entity }: EventView): string =>
  ["matchyard", "events", type, ...entity.split("/").map(subjectToken)].join(".");

/** Delivery is best effort, and history is never published. Returns the function that stops it. */
export function republishEvents({ reader, nats, logger, clock }: ServiceContext): () => void {
  const waiting: EventView[] = [];
  let cancelPause: (() => void) | undefined;

  function publishWaiting(): void {
    for (const event of waiting.splice(0)) {
      try {
        nats.publish(subjectOf(event), JSON.stringify(event));
      } catch (error) {
        logger.debug({ position: event.position, cause: messageOf(error) }, "an event was not republished");
      }
    }
  }

  function publishAndPause(): void {
    cancelPause = waiting.length > 0 ? clock.after(PAUSE_MS, publishAndPause) : undefined;
    publishWaiting();
  }

  const unsubscribe = reader.onRecord.add((record) => {
    if (!reader.current) return;
    for (const event of eventViews(record)) waiting.push(event);
    if (!cancelPause) publishAndPause();
  });
  return () => {
    unsubscribe();
    cancelPause?.();
    publishWaiting();
  };
}
