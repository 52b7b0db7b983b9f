// A state as JSON lines, which is the stored format of snapshots and of an archive's base: docs/design/retention.md describes
// it. Neither the writing nor the loading ever holds the whole state as one text.

import type { Readable } from "node:stream";
import type { z } from "zod";
import type { GameServerSpec } from "../agones/specs.ts";
import type { Entity } from "../domain/entities.ts";
import { NEWEST_LEVEL } from "../domain/format.ts";
import { kindOf } from "../domain/keys.ts";
import { State } from "../domain/state.ts";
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

const VERSION_LINE = lineType(versionLineSchema);
const SPEC_LINE = lineType(specLineSchema);
const SERVER_LINE = lineType(serverLineSchema);
const ENTITY_LINES = new Map(Array.from(entityLineSchemas, ([kind, schema]) => [kind, lineType(schema)]));

/**
 * Rebuilds a state from its lines, and takes their objects over instead of copying them. It throws `LogDamagedError`
 * for a malformed line, and `NewerFormatError` for one that only a newer release can read. A value that is wrong but
 * well-formed passes, so whatever carries the lines must also carry a checksum.
 */
export class SnapshotLoader {
  readonly #header: SnapshotHeader;
  readonly #state: State;
  readonly #specs: GameServerSpec[] = [];
  #entityCount = 0;

  constructor(firstLine: unknown) {
    this.#header = parseHeader(firstLine);
    const { snapshot: format, logId, position, recordId, timeMs, horizon } = this.#header;
    this.#state = Object.assign(new State(logId), { format, position, recordId, timeMs, horizon });
  }

  /** Whether every line that the header announced has been added. */
  get complete(): boolean {
    return this.#entityCount === this.#header.entities && this.#state.versions.size === this.#header.versions;
  }

  add(line: unknown): void {
    if (!isRecord(line)) throw new LogDamagedError(`${this.#name} has a line that is not an object`);
    if ("entity" in line) {
      const entity = this.#entityOf(line);
      this.#state.put(entity.key, entity);
      this.#entityCount += 1;
    } else if ("version" in line) {
      const { version: key, commit, position } = this.#check(VERSION_LINE, line, "a version");
      this.#state.setVersion(key, { commit, position });
    } else {
      this.#specs.push(this.#check(SPEC_LINE, line, `spec ${this.#specs.length}`).spec);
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

export async function unpackState(gzipped: Uint8Array[]): Promise<State> {
  const text = gunzipChunks(gzipped, CHUNK_BYTES);
  let loader: SnapshotLoader | undefined;
  let unfinishedLine = "";
  for await (const chunk of text.setEncoding("utf8") as AsyncIterable<string>) {
    const lines = chunk.split("\n");
    lines[0] = unfinishedLine + lines[0];
    unfinishedLine = lines.pop() ?? "";
    for (const line of lines) {
      if (loader) loader.add(JSON.parse(line));
      else loader = new SnapshotLoader(JSON.parse(line));
    }
  }
  if (!loader) throw new LogDamagedError("the snapshot is empty");
  return loader.finish();
}
