import { EVENTS, pathOf } from "../../shared/agones/kube-objects.ts";
import { isAdopting } from "../../shared/domain/takeover.ts";
import { VIEW_KINDS } from "../../shared/domain/view-kinds.ts";
import { hasStatus, type KubeClient } from "../../shared/kube/client.ts";
import { changesOf } from "../../shared/log/fold.ts";
import type { RunningService, ServiceContext } from "../../shared/service/service.ts";
import { sleep } from "../../shared/support/clock.ts";
import { messageOf } from "../../shared/support/errors.ts";
import { digest } from "../../shared/support/random.ts";
import { RateLimiter } from "../../shared/support/rate-limiter.ts";
import type { ResourceReconciler } from "./reconciler.ts";
import { KINDS, resourceAt, syncedKind } from "./rules/kinds.ts";
import { eventObject, type KubeEvent, kubeEventOf } from "./rules/kube-events.ts";

/** For each queue. Further Events are dropped, which loses nothing: `matchyard explain` shows them from the log. */
const MAX_PENDING = 2_000;
const EVENTS_PER_SECOND = 25;
const RETRY_MS = 500;
/** How long an Event waits for its object to be made, or for the API server. */
const GIVE_UP_AFTER_MS = 60_000;
/** A replica that stands by keeps a routine Event for this long, in case it turns out that the other has ended. */
const STANDBY_KEEPS_MS = 3_000;

interface PendingEvent extends KubeEvent {
  /** The same for every replica, so that an Event is made once. */
  id: string;
  timeMs: number;
  /** On the monotonic clock. */
  giveUpAtMs: number;
}

/** Writes Kubernetes Events for what happens from now on. */
export function recordEvents(
  { reader, clock, logger, failing }: ServiceContext,
  client: KubeClient,
  reconciler: Pick<ResourceReconciler, "isStandingBy" | "isInBurst">,
): RunningService {
  const stopping = new AbortController();
  const { signal } = stopping;
  const attempts = failing.attemptsAt("writing Events");
  const rateLimiter = new RateLimiter(clock, EVENTS_PER_SECOND);
  // Two queues, so that a fleet's routine start-up cannot crowd out an incident.
  const urgent = new Set<PendingEvent>();
  const routine = new Set<PendingEvent>();
  const draining = new Map<Set<PendingEvent>, Promise<void>>();

  /** Resolves with false if the Event should be tried again. */
  async function write({ key, id, timeMs, ...content }: PendingEvent): Promise<boolean> {
    const resource = resourceAt(reader.state, key);
    if (!resource) return true;
    if (!resource.object) return false;
    const { name, namespace } = resource;
    const involved = {
      apiVersion: KINDS[syncedKind(key)].type.root.replace("/apis/", ""),
      kind: VIEW_KINDS[syncedKind(key)].kind,
      namespace,
      name,
      uid: resource.object.uid,
    };
    const body = eventObject(involved, id, timeMs, content);
    await rateLimiter.acquire(signal);
    try {
      await client.request(pathOf(EVENTS, namespace), { method: "POST", body, signal });
    } catch (error) {
      // A 409 means that another replica has made this Event.
      if (!hasStatus(error, 409)) logger.debug({ key, cause: messageOf(error) }, "cannot write an Event");
      if (!hasStatus(error, 403, 404, 409, 422)) {
        attempts.failed(error);
        return false;
      }
    }
    attempts.clear();
    return true;
  }

  async function drain(queue: Set<PendingEvent>): Promise<void> {
    while (queue.size > 0 && !signal.aborted) {
      for (const pending of queue) {
        if (signal.aborted) return;
        // Every replica writes an urgent Event, and at once, so that none is lost with a replica.
        const isStandingBy = queue === routine && reconciler.isStandingBy();
        if (queue === routine && !isStandingBy && reconciler.isInBurst()) break;
        const isFinished = isStandingBy ? clock.now() > pending.timeMs + STANDBY_KEEPS_MS : await write(pending);
        if (isFinished || clock.monotonic() > pending.giveUpAtMs) queue.delete(pending);
      }
      await sleep(clock, RETRY_MS, signal);
    }
  }

  const unlisten = reader.onRecord.add((record) => {
    const leftMs = record.timeMs + GIVE_UP_AFTER_MS - clock.now();
    // What an adoption logs happened long ago, and Agones has written Events for it.
    if (leftMs < 0 || isAdopting(reader.state)) return;
    const giveUpAtMs = clock.monotonic() + Math.min(leftMs, GIVE_UP_AFTER_MS);
    for (const [index, change] of changesOf(record).entries()) {
      const event = kubeEventOf(change);
      if (!event) continue;
      const isUrgent = event.type === "Warning" || event.reason.startsWith("Migration");
      const queue = isUrgent ? urgent : routine;
      const id = Buffer.from(digest(`${record.id} ${index}`)).toString("hex");
      if (queue.size < MAX_PENDING) queue.add({ ...event, id, timeMs: record.timeMs, giveUpAtMs });
      if (draining.has(queue)) continue;
      const drained = drain(queue).finally(() => draining.delete(queue));
      draining.set(queue, drained);
    }
  });

  return {
    async stop() {
      unlisten();
      stopping.abort();
      await Promise.all(draining.values());
    },
  };
}
