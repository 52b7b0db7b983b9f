// A state as a sequence of JSON values, for snapshots and for the base of an archive. Neither side ever holds the
// whole as one text. This is a stored format: docs/retention.md describes it.
import { z } from "zod";
import type { Entity } from "../domain/entities.ts";
import { NEWEST_LEVEL } from "../domain/format.ts";
import { kindOf } from "../domain/keys.ts";
import { State } from "../domain/state.ts";
import { LogDamagedError } from "./errors.ts";

const headerSchema = z.strictObject({
  /** The format, which is the log's format level at this position. */
  snapshot: z.int().min(1).max(NEWEST_LEVEL),
  logId: z.string(),
  position: z.int(),
  recordId: z.string(),
  timeMs: z.int(),
  horizon: z.int(),
  entities: z.int(),
  versions: z.int(),
});
export type SnapshotHeader = z.infer<typeof headerSchema>;

const lineSchema = z.union([
  z.strictObject({ version: z.string(), commit: z.string(), position: z.int() }),
  z.strictObject({ entity: z.looseObject({ key: z.string() }), spec: z.int().optional() }),
  z.strictObject({ spec: z.looseObject({}) }),
]);

/** Captures the state at once, which is cheap as entities are immutable, so the lines may be drawn at leisure. */
export function snapshotLines(state: State): Iterable<object> {
  const entities = [...state.entities()];
  const versions = [...state.versions];
  const { format, logId, position, recordId, timeMs, horizon } = state;
  const counts = { entities: entities.length, versions: versions.length };
  return (function* () {
    yield { snapshot: format, logId, position, recordId, timeMs, horizon, ...counts } satisfies SnapshotHeader;
    // The members of a set share one spec, which is written once and referred to by its number.
    const specs = new Map<object, number>();
    for (const entity of entities) {
      if (kindOf(entity.key) !== "gs" || !("spec" in entity)) {
        yield { entity };
        continue;
      }
      const { spec, ...rest } = entity;
      if (!specs.has(spec)) {
        specs.set(spec, specs.size);
        yield { spec };
      }
      yield { entity: rest, spec: specs.get(spec) };
    }
    for (const [key, version] of versions) yield { version: key, ...version };
  })();
}

/** Rebuilds a state. Entities are taken on trust, so whatever carries the lines must carry a checksum. */
export class SnapshotLoader {
  readonly #header: SnapshotHeader;
  readonly #state: State;
  readonly #specs: object[] = [];
  #entities = 0;

  constructor(firstLine: unknown) {
    const header = headerSchema.safeParse(firstLine);
    if (!header.success) throw new LogDamagedError("the snapshot's first line is malformed");
    this.#header = header.data;
    const { snapshot: format, logId, position, recordId, timeMs, horizon } = header.data;
    this.#state = Object.assign(new State(logId), { format, position, recordId, timeMs, horizon });
  }

  /** Every line that the header announced has been added. */
  get complete(): boolean {
    return this.#entities === this.#header.entities && this.#state.versions.size === this.#header.versions;
  }

  add(json: unknown): void {
    const { data: line } = lineSchema.safeParse(json);
    if (!line) throw this.#damaged("has a line that cannot be read");
    if ("version" in line) {
      this.#state.setVersion(line.version, { commit: line.commit, position: line.position });
    } else if ("entity" in line) {
      const spec = line.spec === undefined ? undefined : this.#specs[line.spec];
      if (line.spec !== undefined && !spec) throw this.#damaged(`lacks the spec of ${line.entity.key}`);
      this.#state.put(line.entity.key, (spec ? { ...line.entity, spec } : line.entity) as unknown as Entity);
      this.#entities += 1;
    } else {
      this.#specs.push(line.spec);
    }
  }

  finish(): State {
    if (!this.complete) throw this.#damaged("is cut short");
    return this.#state;
  }

  #damaged(what: string): LogDamagedError {
    return new LogDamagedError(`the snapshot at position ${this.#header.position} ${what}`);
  }
}
