// A state as JSON lines, which is the stored format of snapshots and of an archive's base: docs/design/retention.md describes
// it. Neither the writing nor the loading ever holds the whole state as one text.

import type { Readable } from "node:stream";
import type { z } from "zod";
import type { GameServerSpec } from "../agones/specs.ts";
import type { Entity } from "../domain/entities.ts";
import { withSharedParts } from "../domain/evolve/server.ts";
import { NEWEST_LEVEL } from "../domain/format.ts";
import { asServer } from "../domain/game-server.ts";
import { type EntityKey, kindOf } from "../domain/keys.ts";
import { State } from "../domain/state.ts";
import { intern } from "../support/intern.ts";
import { isRecord } from "../support/json.ts";
import { quote } from "../support/quote.ts";
import { LogDamagedError, newerFormatError } from "./errors.ts";
import { gunzipChunks, gzipLines } from "./gzip-lines.ts";
import {
  entityLineSchemas,
  headerSchema,
  type SnapshotHeader,
  serverLineSchema,
  specLineSchema,
  versionLineSchema,
} from "./snapshot-schema.ts";
import { compileCheck, invalidValueError, unknownContentError } from "./validation.ts";

function* entityLines(entities: Entity[]): Generator<object> {
  // The members of a set share one spec, which is written once and referred to by its number.
  const specNumbers = new Map<object, number>();
  for (const entity of entities) {
    if (kindOf(entity.key) !== "gs" || !("spec" in entity)) {
      yield { entity };
      continue;
    }
    const { spec, ...withoutSpec } = entity;
    if (!specNumbers.has(spec)) {
      specNumbers.set(spec, specNumbers.size);
      yield { spec };
    }
    yield { entity: withoutSpec, spec: specNumbers.get(spec) };
  }
}

/** Captures the state at the call, which is cheap as entities are immutable. The lines may be read later. */
export function snapshotLines(state: State): Iterable<object> {
  const entities = [...state.entities()];
  const versions = [...state.versions];
  const header: SnapshotHeader = {
    snapshot: state.format,
    logId: state.logId,
    position: state.position,
    recordId: state.recordId,
    timeMs: state.timeMs,
    horizon: state.horizon,
    entities: entities.length,
    versions: versions.length,
  };
  function* lines() {
    yield header;
    yield* entityLines(entities);
    for (const [key, version] of versions) yield { version: key, ...version };
  }
  return lines();
}

function parseHeader(line: unknown): SnapshotHeader {
  if (isRecord(line) && typeof line.snapshot === "number" && line.snapshot > NEWEST_LEVEL) {
    throw newerFormatError("the snapshot", line.snapshot, line.needs);
  }
  const { data: header } = headerSchema.safeParse(line);
  if (!header) throw invalidValueError("the snapshot's first line", headerSchema, line);
  return header;
}

const lineType = <Line>(schema: z.ZodType<Line>) => ({ schema, matches: compileCheck(schema) });
type LineType<Line> = ReturnType<typeof lineType<Line>>;

/** Many servers have the same values in these, and share them in a state that was folded. */
const SHARED_FIELDS = ["labels", "annotations", "owner", "ports", "placement", "applied"] as const;

function withSharedFields(entity: Entity): Entity {
  const server: Partial<Record<(typeof SHARED_FIELDS)[number], object>> = asServer(entity) ?? {};
  for (const field of SHARED_FIELDS) server[field] &&= intern(server[field]);
  return entity;
}

const VERSION_LINE = lineType(versionLineSchema);
const SPEC_LINE = lineType(specLineSchema);
const SERVER_LINE = lineType(serverLineSchema);
const ENTITY_LINES = new Map(Array.from(entityLineSchemas, ([kind, schema]) => [kind, lineType(schema)]));

/** Which part of a snapshot to load. The header is always loaded. */
export interface Selection {
  keeps(key: EntityKey): boolean;
  /** A quick test of the text of an entity's or a version's line. A line that it passes over is not even checked. */
  passesOver?(text: string): boolean;
}

const EVERYTHING: Selection = { keeps: () => true };
/** Checks every line and keeps none, so that no second state is built. */
export const CHECK_ONLY: Selection = { keeps: () => false };

/**
 * Rebuilds a state from its lines, and takes their objects over instead of copying them. It throws `LogDamagedError`
 * for a malformed line, and `NewerFormatError` for one that only a newer release can read. A value that is wrong but
 * well-formed passes, so whatever carries the lines must also carry a checksum.
 */
export class SnapshotLoader {
  readonly #header: SnapshotHeader;
  readonly #state: State;
  readonly #specs: GameServerSpec[] = [];
  readonly #selection: Selection;
  #entityCount = 0;
  #versionCount = 0;

  constructor(firstLine: unknown, selection = EVERYTHING) {
    this.#selection = selection;
    this.#header = parseHeader(firstLine);
    const { snapshot: format, logId, position, recordId, timeMs, horizon } = this.#header;
    this.#state = Object.assign(new State(logId), { format, position, recordId, timeMs, horizon });
  }

  /** Whether every line that the header announced has been added. */
  get complete(): boolean {
    return this.#entityCount === this.#header.entities && this.#versionCount === this.#header.versions;
  }

  addText(text: string): void {
    if (!this.#selection.passesOver?.(text)) this.add(JSON.parse(text));
    else if (text.startsWith('{"version"')) this.#versionCount += 1;
    else this.#entityCount += 1;
  }

  add(line: unknown): void {
    if (!isRecord(line)) throw new LogDamagedError(`${this.#name} has a line that is not an object`);
    if ("entity" in line) {
      const entity = this.#entityOf(line);
      if (this.#selection.keeps(entity.key)) this.#state.put(entity.key, withSharedFields(entity));
      this.#entityCount += 1;
    } else if ("version" in line) {
      const { version: key, commit, position } = this.#check(VERSION_LINE, line, "a version");
      if (this.#selection.keeps(key)) this.#state.setVersion(this.#state.server(key)?.key ?? key, { commit, position });
      this.#versionCount += 1;
    } else {
      this.#specs.push(withSharedParts(this.#check(SPEC_LINE, line, `spec ${this.#specs.length}`).spec));
    }
  }

  finish(): State {
    if (!this.complete) throw new LogDamagedError(`${this.#name} is cut short`);
    return this.#state;
  }

  get #name(): string {
    return `the snapshot at position ${this.#header.position}`;
  }

  #entityOf(line: Record<string, unknown>): Entity {
    const key = isRecord(line.entity) ? line.entity.key : undefined;
    if (typeof key !== "string" || !key.includes("/")) {
      throw new LogDamagedError(`${this.#name} has an entity without a valid key`);
    }
    const kind = kindOf(key);
    if (kind === "gs") {
      const { entity, spec: specNumber } = this.#check(SERVER_LINE, line, key);
      const spec = this.#specs[specNumber];
      if (!spec) throw new LogDamagedError(`${this.#name} lacks the spec of ${key}`);
      return Object.assign(entity, { spec });
    }
    const type = ENTITY_LINES.get(kind);
    if (!type) throw unknownContentError(this.#name, `an entity of the kind ${quote(kind)}`);
    return this.#check(type, line, key).entity;
  }

  #check<Line>(type: LineType<Line>, line: unknown, subject: string): Line {
    if (type.matches(line)) return line;
    throw invalidValueError(`${subject} in ${this.#name}`, type.schema, line);
  }
}

const CHUNK_BYTES = 128 * 1024;

/** The gzipped lines of the state as it is at the call. */
export function packState(state: State): Readable {
  return gzipLines(snapshotLines(state), CHUNK_BYTES);
}

export async function unpackState(gzipped: Uint8Array[], selection?: Selection): Promise<State> {
  const text = gunzipChunks(gzipped, CHUNK_BYTES);
  let loader: SnapshotLoader | undefined;
  let unfinishedLine = "";
  for await (const chunk of text.setEncoding("utf8") as AsyncIterable<string>) {
    const lines = chunk.split("\n");
    lines[0] = unfinishedLine + lines[0];
    unfinishedLine = lines.pop() ?? "";
    for (const line of lines) {
      if (loader) loader.addText(line);
      else loader = new SnapshotLoader(JSON.parse(line), selection);
    }
  }
  if (!loader) throw new LogDamagedError("the snapshot is empty");
  return loader.finish();
}
