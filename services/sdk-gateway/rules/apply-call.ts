import { SDK_KEY_PREFIX } from "../../../shared/agones/names.ts";
import { sizeRefusal } from "../../../shared/agones/server-size.ts";
import { answerAgain, changeCounts } from "../../../shared/domain/counts.ts";
import { recycling } from "../../../shared/domain/dev-server.ts";
import type { GameServer } from "../../../shared/domain/entities.ts";
import type { Event } from "../../../shared/domain/events.ts";
import { isLive, podHasEnded } from "../../../shared/domain/game-server.ts";
import type { Decision, Rule } from "../../../shared/domain/rule.ts";
import {
  isApplied,
  isCountRequest,
  type SdkCall,
  type SdkCallResult,
  type ServerIdentity,
} from "../../../shared/domain/sdk-call.ts";
import { metadataRefusal } from "../../../shared/domain/sdk-metadata.ts";
import { own } from "../../../shared/support/records.ts";
import { countEvents } from "./count-events.ts";

/** A century. The end of a longer reservation might not fit in a date. */
const LONGEST_RESERVATION_SECONDS = 100 * 365 * 24 * 3_600;

const unchanged: Decision<SdkCallResult> = { events: [], result: {} };
const change = (...events: Event[]): Decision<SdkCallResult> => ({ events, result: {} });

function reservationEnd(seconds: number, now: number): { untilMs?: number } {
  return seconds > 0 ? { untilMs: now + Math.min(seconds, LONGEST_RESERVATION_SECONDS) * 1_000 } : {};
}

function decideCall(
  server: GameServer,
  { session, number, allocations, request }: SdkCall,
  now: number,
): Decision<SdkCallResult> {
  const cause = { entity: server.key, call: { session, number } };
  if (isCountRequest(request)) {
    const { counts, answer } = changeCounts(server, request);
    return { events: countEvents(server, counts, request, cause), result: answer };
  }
  // The game spoke without knowing of a match that it has since been given. Obeying would hand it out again.
  // Back at Scheduled, it was recycled, and that match is over.
  const overtaken = server.allocations > allocations && server.state !== "Scheduled";
  const live = isLive(server);
  switch (request.kind) {
    case "ready":
      if (!live || overtaken || server.state === "Ready" || server.state === "RequestReady") return unchanged;
      return change({ type: "Readied", ...cause });
    case "reserve":
      if (!live || overtaken) return unchanged;
      return change({ type: "Reserved", ...cause, ...reservationEnd(Number(request.seconds), now) });
    case "allocate":
      return live ? change({ type: "Allocated", ...cause, via: "sdk" }) : unchanged;
    case "shutdown":
      if (!live) return unchanged;
      return change(
        {
          type: "ShutdownRequested",
          ...cause,
          reason: "SdkShutdown",
          message: "the game called Shutdown",
        },
        ...recycling(server),
      );
    case "unhealthy":
      // A game that has ended sends no pings, and its exit is the better explanation.
      if (!live || podHasEnded(server) || server.spec.health.disabled) return unchanged;
      return change({ type: "MarkedUnhealthy", ...cause, reason: "HealthCheckFailed", message: request.message });
    case "label":
    case "annotation": {
      const field = request.kind === "label" ? "labels" : "annotations";
      const refusal = metadataRefusal(request, server[field]);
      if (refusal) return { events: [], result: { refusal } };
      const key = SDK_KEY_PREFIX + request.key;
      if (own(server[field], key) === request.value) return unchanged;
      const tooLarge = sizeRefusal(server, { ...server, [field]: { ...server[field], [key]: request.value } });
      if (tooLarge) return { events: [], result: { refusal: `invalid ${request.kind}: ${tooLarge}` } };
      return change({ type: "MetadataChanged", ...cause, [field]: { [key]: request.value } });
    }
  }
}

/** Applies a sidecar's call to its own server, once however often it is sent. */
export const applyCall: Rule<{ server: ServerIdentity; call: SdkCall }, SdkCallResult> = {
  name: "sdk-call",
  version: 3,
  logsInput: true,
  decide(state, { server: { key, uid }, call }, { now }) {
    const server = state.server(key);
    const { request } = call;
    if (server?.uid !== uid) {
      return isCountRequest(request)
        ? { events: [], result: { refusal: "not found: the GameServer is gone" } }
        : unchanged;
    }
    if (!isApplied(call, server.lastCall)) return decideCall(server, call, now);
    return isCountRequest(request) ? { events: [], result: answerAgain(server, request) } : unchanged;
  },
};
