// Converts specs that Matchyard has not validated to the log's form. What the log cannot hold is left out.
import { z } from "zod";
import {
  type FleetSpec,
  fleetSpecSchema,
  type GameServerSetSpec,
  type Metadata,
  podTemplateSchema,
  portSchema,
  stringMapSchema,
  type TemplateSpec,
  templateSpecSchema,
} from "../../../shared/agones/specs.ts";
import { syncedFieldsOf } from "../../../shared/agones/synced-fields.ts";
import { mapValues } from "../../../shared/support/records.ts";

/** Keeps each field that fits its schema. */
const lenient = <Shape extends Record<string, z.ZodType>>(shape: Shape) =>
  z.object(mapValues(shape, (field) => field.optional().catch(undefined))).catch({}) as unknown as z.ZodType<
    Partial<z.infer<z.ZodObject<Shape>>>
  >;

/** Drops undefined fields, and turns any bigint into text. */
const asPlainJson = <Value>(value: Value): Value =>
  JSON.parse(JSON.stringify(value, (_key, item) => (typeof item === "bigint" ? String(item) : item)));

const { container, health, scheduling, sdkServer, eviction } = templateSpecSchema.shape;
const { priorities, strategy } = fleetSpecSchema.shape;

const serverFields = lenient({
  container,
  scheduling,
  ports: z.array(lenient(portSchema.shape)),
  health: lenient(health.unwrap().shape),
  sdkServer: lenient(sdkServer.unwrap().shape),
  eviction: lenient(eviction.unwrap().shape),
  template: podTemplateSchema,
  counters: z.record(z.string(), z.unknown()),
  lists: z.record(z.string(), z.unknown()),
  players: z.object({ initialCapacity: z.int().min(0).catch(0).transform(String) }),
});

const metadataFields = lenient({ labels: stringMapSchema, annotations: stringMapSchema });

const setFields = lenient({
  replicas: z.int().min(0),
  scheduling,
  priorities,
  template: lenient({ metadata: z.unknown(), spec: z.unknown() }),
});

export function metadataOf(raw: unknown): Metadata {
  const { labels, annotations } = syncedFieldsOf({ metadata: metadataFields.parse(raw) });
  return { labels, annotations };
}

export function templateSpecOf(raw: unknown): TemplateSpec {
  const { template = { spec: { containers: [] } }, counters, lists, ...rest } = serverFields.parse(raw);
  const normalized = syncedFieldsOf({ metadata: {}, status: { counters, lists } });
  return asPlainJson({
    ...rest,
    template,
    counters: counters && normalized.counters,
    lists: lists && normalized.lists,
  });
}

export function setSpecOf(raw: unknown): GameServerSetSpec {
  const { replicas = 0, template = {}, ...rest } = setFields.parse(raw);
  const stored = { metadata: metadataOf(template.metadata), spec: templateSpecOf(template.spec) };
  return asPlainJson({ ...rest, replicas, template: stored });
}

export function fleetSpecOf(raw: Record<string, unknown> | undefined): FleetSpec {
  const spec = setSpecOf(raw);
  const fallback = { type: "RollingUpdate" as const };
  return { scheduling: "Packed", ...spec, strategy: strategy.safeParse(raw?.strategy).data ?? fallback };
}
