import { addSums, type MissSums, SHORTAGES_APART_MS, sumsOfReport } from "../../../../shared/console/demand-tally.ts";
import { isCanaryVerdict } from "../../../../shared/domain/canary-verdicts.ts";
import { describeEvent, describeUnmetDemand } from "../../../../shared/domain/describe.ts";
import type { Event, EventOf, EventType } from "../../../../shared/domain/events.ts";
import { type EntityKey, kindOf } from "../../../../shared/domain/keys.ts";
import type { MatchEnded } from "../../../../shared/domain/matches.ts";
import { hasMigrationEvidence } from "../../../../shared/domain/migration.ts";
import type { ExplainRequest, TimelineLine } from "./explanation.ts";
import { describeScaling } from "./sizes.ts";

/** Events of these types come again and again on one entity. */
const REPEATING_EVENTS: readonly EventType[] = [
  "NodeRead",
  "CounterChanged",
  "ListChanged",
  "PlayersChanged",
  "MetadataChanged",
];
const NAMES_PER_LINE = 3;
/** The same event on several servers shares a line only within this time of the first. */
const GROUP_WITHIN_MS = 60_000;

type LineContext = Pick<TimelineLine, "position" | "timeMs" | "by" | "life" | "match" | "braked" | "movedFrom">;

/** Events with the same key can share a line. */
function groupingKey(event: Event, { by, match, braked, movedFrom }: LineContext): string {
  const key: Record<string, unknown> = { type: event.type, by, match, braked, movedFrom };
  if (hasMigrationEvidence(event))
    key.evidence = [event.evidence.nodeName, event.evidence.advertised, event.evidence.seen];
  if ("name" in event) key.name = event.name;
  if (event.type === "MetadataChanged") key.changed = describeEvent(event);
  if ("reason" in event) key.reason = event.reason;
  // A migration's message counts seconds, which differ a little from server to server.
  const isMigration = hasMigrationEvidence(event) || key.reason === "NodeMigration";
  if ("message" in event && !isMigration) key.message = event.message;
  if ("via" in event) key.via = event.via;
  if ("exitCode" in event) key.exit = [event.exitCode, event.signal];
  return JSON.stringify(key);
}

function textOf(event: Event): string {
  if (event.type === "FleetScaled") return describeScaling(event);
  // The message of such an ending would repeat the verdict on the line above.
  const followsVerdict = event.type === "MarkedUnhealthy" && event.reason === "NodeMigration" && !event.inferred;
  return followsVerdict ? "Marked Unhealthy (NodeMigration)" : describeEvent(event);
}

function lineOf(event: Event, context: LineContext): TimelineLine {
  const text = textOf(event);
  const last = { position: context.position, timeMs: context.timeMs };
  const line: TimelineLine = { ...context, type: event.type, entities: [event.entity], text, count: 1, last };
  if (hasMigrationEvidence(event)) line.evidence = event.evidence;
  if (isCanaryVerdict(event)) {
    line.canaryEvidence = { revision: event.revision, ...event.evidence };
  }
  if (event.type === "GameServerSetCrashLooped") {
    const { sinceMs, readied, crashed, mustLiveMs } = event;
    line.crashLoopEvidence = { sinceMs, readied, crashed, mustLiveMs };
  }
  return line;
}

/** Collapses similar events into one line as they come, so that memory grows with the lines and not with the events. */
export class TimelineBuilder {
  readonly lines: TimelineLine[] = [];
  readonly #request: ExplainRequest;
  /** The lines that a repeating event on the same entity can still join. */
  readonly #repeats = new Map<string, TimelineLine>();
  /** The lines that the same event on another server can still join. */
  readonly #serverGroups = new Map<string, { line: TimelineLine; servers: Set<EntityKey> }>();
  /** The line that the next report of unmet demand can still join, whatever has come between. */
  #shortage: { line: TimelineLine; sums: MissSums } | undefined;

  constructor(request: ExplainRequest) {
    this.#request = request;
  }

  /** `unlogged` is the end of a match that the event brought, on a log that holds no MatchEnded to tell of it. */
  add(event: Event, context: LineContext, unlogged?: MatchEnded): void {
    const { entity } = event;
    const line = lineOf(event, context);
    if (unlogged) line.text += `. ${describeEvent(unlogged)}`;
    if (this.#request.all) {
      this.lines.push(line);
    } else if (event.type === "UnmetDemandCounted") {
      this.#addToShortage(event, line);
    } else if (REPEATING_EVENTS.includes(event.type)) {
      this.#addRepeat(entity + groupingKey(event, context), line);
    } else if (kindOf(entity) === "gs" && entity !== this.#request.subject) {
      this.#addToServerGroup(groupingKey(event, context), entity, line);
    } else {
      this.#serverGroups.clear();
      this.#startLine(line);
    }
  }

  #startLine(line: TimelineLine): void {
    this.#repeats.clear();
    this.lines.push(line);
  }

  #addToShortage(report: EventOf<"UnmetDemandCounted">, line: TimelineLine): void {
    const sums = sumsOfReport(report, line.timeMs);
    const earlier = this.#shortage;
    if (!earlier || sums.fromMs - earlier.sums.toMs > SHORTAGES_APART_MS) {
      this.#shortage = { line, sums };
      this.#startLine(line);
      return;
    }
    addSums(earlier.sums, sums);
    earlier.line.count += 1;
    earlier.line.last = line.last;
    earlier.line.text = describeUnmetDemand({ entity: report.entity, ...earlier.sums });
  }

  #addRepeat(key: string, line: TimelineLine): void {
    const earlier = this.#repeats.get(key);
    if (!earlier) {
      this.#repeats.set(key, line);
      this.lines.push(line);
      return;
    }
    earlier.count += 1;
    earlier.last = line.last;
    earlier.text = line.text;
  }

  #addToServerGroup(key: string, server: EntityKey, line: TimelineLine): void {
    const group = this.#serverGroups.get(key);
    // A server that has the same event again, as when its address flaps, starts a new line.
    if (!group || group.servers.has(server) || line.timeMs - group.line.timeMs > GROUP_WITHIN_MS) {
      this.#serverGroups.set(key, { line, servers: new Set([server]) });
      this.#startLine(line);
      return;
    }
    group.servers.add(server);
    group.line.count = group.servers.size;
    group.line.last = line.last;
    if (group.line.entities.length < NAMES_PER_LINE) group.line.entities.push(server);
  }
}
