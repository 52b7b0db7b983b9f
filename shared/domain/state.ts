// The folded state: a table for each kind of entity, with its indexes, and the version of each entity.
import type { Entities, Entity, Fleet, GameServer, GameServerSet, Kind, Node } from "./entities.ts";
import { NEWEST_LEVEL } from "./format.ts";
import { type EntityKey, kindOf, nodeKey } from "./keys.ts";

/** Derived data that follows every change to one kind of entity, tentative changes and their undoing included. */
export interface Index<Value> {
  update(before: Value | undefined, after: Value | undefined): void;
}

/** Define each once, as a constant: its identity is what finds the index again. */
export interface IndexDefinition<K extends Kind, I extends Index<Entities[K]>> {
  kind: K;
  create(): I;
}

/** The last commit that changed an entity. It outlives the entity, as a tombstone, until the horizon passes it. */
export interface Version {
  commit: string;
  position: number;
}

/**
 * What rules and effects may see. The order of `all` and of indexes depends on how the state was loaded, so a
 * decision must sort before it picks.
 */
export interface StateView {
  /** The last record folded; 0 for an empty log. */
  readonly position: number;
  /** The log's time. It goes back only when it was far ahead: see `timeAfter`. */
  readonly timeMs: number;
  /** The format level: what may be written next. */
  readonly level: number;
  /** A commit that was decided from a position before this is void, so older tombstones can be dropped. */
  readonly horizon: number;
  get<K extends Kind>(kind: K, key: EntityKey): Entities[K] | undefined;
  all<K extends Kind>(kind: K): IterableIterator<Entities[K]>;
  count(kind: Kind): number;
  server(key: EntityKey): GameServer | undefined;
  set(key: EntityKey): GameServerSet | undefined;
  fleet(key: EntityKey): Fleet | undefined;
  nodeNamed(name: string): Node | undefined;
  /** The id of the last commit that changed the entity, or null if the state knows of none. */
  versionOf(key: EntityKey): string | null;
  /** An index is built at first use and kept up from then on, so a service pays only for the indexes that it reads. */
  index<K extends Kind, I extends Index<Entities[K]>>(definition: IndexDefinition<K, I>): I;
}

interface Table {
  rows: Map<EntityKey, Entity>;
  indexes: Map<object, Index<Entity>>;
}

/** Immutable entities in mutable tables. Only the fold writes to it. */
export class State implements StateView {
  position = 0;
  timeMs = 0;
  horizon = 0;
  /** The highest format of a record so far. */
  format = 1;
  /** The id of the record at `position`. */
  recordId = "";
  readonly logId: string;
  readonly versions = new Map<EntityKey, Version>();
  readonly #tables = new Map<string, Table>();
  /** The steps that take back each change. It is set only inside `tentatively`. */
  #undo: (() => void)[] | undefined;

  constructor(logId: string) {
    this.logId = logId;
  }

  get level(): number {
    return this.position === 0 ? NEWEST_LEVEL : this.format;
  }

  #table(kind: string): Table {
    let table = this.#tables.get(kind);
    if (!table) {
      table = { rows: new Map(), indexes: new Map() };
      this.#tables.set(kind, table);
    }
    return table;
  }

  get<K extends Kind>(kind: K, key: EntityKey): Entities[K] | undefined {
    return this.#table(kind).rows.get(key) as Entities[K] | undefined;
  }

  all<K extends Kind>(kind: K): IterableIterator<Entities[K]> {
    return this.#table(kind).rows.values() as IterableIterator<Entities[K]>;
  }

  count(kind: Kind): number {
    return this.#table(kind).rows.size;
  }

  *entities(): Generator<Entity> {
    for (const table of this.#tables.values()) yield* table.rows.values();
  }

  entity(key: EntityKey): Entity | undefined {
    return this.#table(kindOf(key)).rows.get(key);
  }

  server(key: EntityKey): GameServer | undefined {
    return this.get("gs", key);
  }

  set(key: EntityKey): GameServerSet | undefined {
    return this.get("gss", key);
  }

  fleet(key: EntityKey): Fleet | undefined {
    return this.get("fleet", key);
  }

  nodeNamed(name: string): Node | undefined {
    return this.get("node", nodeKey(name));
  }

  versionOf(key: EntityKey): string | null {
    return this.versions.get(key)?.commit ?? null;
  }

  index<K extends Kind, I extends Index<Entities[K]>>(definition: IndexDefinition<K, I>): I {
    const { indexes } = this.#table(definition.kind);
    const existing = indexes.get(definition);
    if (existing) return existing as I;
    const index = definition.create();
    for (const entity of this.all(definition.kind)) index.update(undefined, entity);
    indexes.set(definition, index as Index<Entity>);
    return index;
  }

  put(key: EntityKey, entity: Entity | undefined): void {
    const before = this.#replace(key, entity);
    this.#undo?.push(() => this.#replace(key, before));
  }

  #replace(key: EntityKey, entity: Entity | undefined): Entity | undefined {
    const { rows, indexes } = this.#table(kindOf(key));
    const before = rows.get(key);
    if (before === entity) return before;
    if (entity) rows.set(key, entity);
    else rows.delete(key);
    for (const index of indexes.values()) index.update(before, entity);
    return before;
  }

  setVersion(key: EntityKey, version: Version | undefined): void {
    const before = this.versions.get(key);
    this.#replaceVersion(key, version);
    this.#undo?.push(() => this.#replaceVersion(key, before));
  }

  #replaceVersion(key: EntityKey, version: Version | undefined): void {
    if (version) this.versions.set(key, version);
    else this.versions.delete(key);
  }

  /** Runs `work`, which must be synchronous, then takes back all that it changed. Nobody else sees the changes. */
  tentatively<T>(work: () => T): T {
    const { horizon } = this;
    const outerUndo = this.#undo;
    const undo: (() => void)[] = [];
    this.#undo = undo;
    try {
      return work();
    } finally {
      this.#undo = outerUndo;
      this.horizon = horizon;
      for (const step of undo.reverse()) step();
    }
  }
}
