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
import { KINDS, resourceAt, syncedKind } from "./rules/kinds.ts";
import { type Notice, noticeOf } from "./rules/notices.ts";

/** Of each queue. Events are a courtesy: the log has them all, and `matchyard explain` shows them. */
const MAX_WAITING = 2_000;
const EVENTS_PER_SECOND = 25;
const RETRY_MS = 500;
/** How long an Event waits for its object to be made, or for the API server. */
const GIVE_UP_AFTER_MS = 60_000;

interface Waiting extends Notice {
  /** The same for every replica, so that an Event is made once. */
  id: string;
  timeMs: number;
  /** On the monotonic clock. */
  giveUpAtMs: number;
}

/** Writes Kubernetes Events for what happens from now on. */
export function recordEvents({ reader, clock, logger, failing }: ServiceContext, client: KubeClient): RunningService {
  const stopping = new AbortController();
  const { signal } = stopping;
  const attempts = failing.attemptsAt("writing Events");
  const pacer = new RateLimiter(clock, EVENTS_PER_SECOND);
  // Two queues, so that a fleet's routine start-up cannot crowd out an incident.
  const urgent = new Set<Waiting>();
  const routine = new Set<Waiting>();
  const writing = new Map<Set<Waiting>, Promise<void>>();

  /** False if it is worth another try. */
  async function write({ key, id, timeMs, ...notice }: Waiting): Promise<boolean> {
    const resource = resourceAt(reader.state, key);
    if (!resource?.object) return !resource;
    const { name, namespace } = resource;
    const time = new Date(timeMs).toISOString();
    const body = {
      metadata: { name: `${name}.${id}` },
      involvedObject: {
        apiVersion: KINDS[syncedKind(key)].type.root.replace("/apis/", ""),
        kind: VIEW_KINDS[syncedKind(key)].kind,
        namespace,
        name,
        uid: resource.object.uid,
      },
      source: { component: "matchyard" },
      firstTimestamp: time,
      lastTimestamp: time,
      count: 1,
      ...notice,
    };
    await pacer.turn(signal);
    try {
      await client.request(pathOf(EVENTS, namespace), { method: "POST", body, signal });
    } catch (error) {
      if (!hasStatus(error, 409)) logger.debug({ key, cause: messageOf(error) }, "cannot write an Event");
      if (!hasStatus(error, 403, 404, 409, 422)) {
        attempts.failed(error);
        return false;
      }
    }
    attempts.clear();
    return true;
  }

  async function drain(queue: Set<Waiting>): Promise<void> {
    while (queue.size > 0 && !signal.aborted) {
      for (const waiting of queue) {
        if (signal.aborted) return;
        if ((await write(waiting)) || clock.monotonic() > waiting.giveUpAtMs) queue.delete(waiting);
      }
      await sleep(clock, RETRY_MS, signal);
    }
  }

  const unlisten = reader.onRecord.add((record) => {
    const leftMs = record.timeMs + GIVE_UP_AFTER_MS - clock.now();
    // What an adoption logs happened long ago, and Agones has told of it.
    if (leftMs < 0 || isAdopting(reader.state)) return;
    const giveUpAtMs = clock.monotonic() + Math.min(leftMs, GIVE_UP_AFTER_MS);
    for (const [index, change] of changesOf(record).entries()) {
      const notice = noticeOf(change);
      if (!notice) continue;
      const queue = notice.type === "Warning" || notice.reason.startsWith("Migration") ? urgent : routine;
      const id = Buffer.from(digest(`${record.id} ${index}`)).toString("hex");
      if (queue.size < MAX_WAITING) queue.add({ ...notice, id, timeMs: record.timeMs, giveUpAtMs });
      if (!writing.has(queue))
        writing.set(
          queue,
          drain(queue).finally(() => writing.delete(queue)),
        );
    }
  });

  return {
    async stop() {
      unlisten();
      stopping.abort();
      await Promise.all(writing.values());
    },
  };
}
