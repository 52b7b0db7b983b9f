import { describeEvent } from "../../../../shared/domain/describe-event.ts";
import type { Event, EventType } from "../../../../shared/domain/events.ts";
import { type EntityKey, kindOf } from "../../../../shared/domain/keys.ts";
import type { Line, Question } from "./explanation.ts";

const REPEATING: readonly EventType[] = [
  "NodeRead",
  "CounterChanged",
  "ListChanged",
  "PlayersChanged",
  "MetadataChanged",
];
const NAMES_KEPT = 3;
/** The same thing on several servers is one happening only if it comes this close together. */
const TOGETHER_MS = 60_000;

type Context = Pick<Line, "position" | "timeMs" | "by" | "life" | "match" | "braked" | "movedFrom">;

/** Events that agree in this can share a line. */
function likeness(event: Event, { by, match, braked, movedFrom }: Context): string {
  const cause = "evidence" in event ? [event.evidence.nodeName, event.evidence.advertised, event.evidence.seen] : [];
  const detail = "name" in event ? event.name : event.type === "MetadataChanged" && describeEvent(event);
  const reason = "reason" in event ? event.reason : undefined;
  // A migration's message counts seconds, which differ a little from server to server.
  const message = "message" in event && !("evidence" in event) && reason !== "NodeMigration" && event.message;
  const variant = "via" in event ? event.via : "exitCode" in event && [event.exitCode, event.signal];
  return JSON.stringify([event.type, by, match, braked, movedFrom, cause, detail, reason, message, variant]);
}

/** Collapses runs as they come, so that memory follows the lines and not the events. */
export class Timeline {
  readonly lines: Line[] = [];
  readonly #question: Question;
  readonly #repeats = new Map<string, Line>();
  readonly #crowds = new Map<string, { line: Line; servers: Set<EntityKey> }>();

  constructor(question: Question) {
    this.#question = question;
  }

  add(event: Event, context: Context): void {
    const { entity } = event;
    const last = { position: context.position, timeMs: context.timeMs };
    const line: Line = { ...context, type: event.type, entities: [entity], text: describeEvent(event), count: 1, last };
    // Its message repeats the verdict on the line above.
    if (event.type === "MarkedUnhealthy" && event.reason === "NodeMigration" && !event.inferred)
      line.text = "Marked Unhealthy (NodeMigration)";
    if ("evidence" in event) line.evidence = event.evidence;
    if (this.#question.all) this.lines.push(line);
    else if (REPEATING.includes(event.type)) this.#repeat(entity + likeness(event, context), line);
    else if (kindOf(entity) === "gs" && entity !== this.#question.subject)
      this.#crowd(likeness(event, context), entity, line);
    else {
      this.#crowds.clear();
      this.#begin(line);
    }
  }

  #begin(line: Line): void {
    this.#repeats.clear();
    this.lines.push(line);
  }

  #repeat(key: string, line: Line): void {
    const run = this.#repeats.get(key);
    if (run) Object.assign(run, { count: run.count + 1, last: line.last, text: line.text });
    else {
      this.#repeats.set(key, line);
      this.lines.push(line);
    }
  }

  #crowd(key: string, server: EntityKey, line: Line): void {
    const run = this.#crowds.get(key);
    // A server that comes round again, as in a flap, is news.
    if (!run || run.servers.has(server) || line.timeMs - run.line.timeMs > TOGETHER_MS) {
      this.#crowds.set(key, { line, servers: new Set([server]) });
      this.#begin(line);
      return;
    }
    run.servers.add(server);
    Object.assign(run.line, { count: run.servers.size, last: line.last });
    if (run.line.entities.length < NAMES_KEPT) run.line.entities.push(server);
  }
}
