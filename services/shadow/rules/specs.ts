// Specs as the log stores them, from objects that nothing of ours has validated. What the log cannot hold is left out.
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

/** Without undefined fields, and with any bigint as text. */
const plain = <Value>(value: Value): Value =>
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

export function metadataOf(written: unknown): Metadata {
  const { labels, annotations } = syncedFieldsOf({ metadata: metadataFields.parse(written) });
  return { labels, annotations };
}

export function templateSpecOf(written: unknown): TemplateSpec {
  const { template = { spec: { containers: [] } }, counters, lists, ...rest } = serverFields.parse(written);
  const shown = syncedFieldsOf({ metadata: {}, status: { counters, lists } });
  return plain({ ...rest, template, counters: counters && shown.counters, lists: lists && shown.lists });
}

export function setSpecOf(written: unknown): GameServerSetSpec {
  const { replicas = 0, template = {}, ...rest } = setFields.parse(written);
  const stored = { metadata: metadataOf(template.metadata), spec: templateSpecOf(template.spec) };
  return plain({ ...rest, replicas, template: stored });
}

export function fleetSpecOf(written: Record<string, unknown> | undefined): FleetSpec {
  const spec = setSpecOf(written);
  const fallback = { type: "RollingUpdate" as const };
  return { scheduling: "Packed", ...spec, strategy: strategy.safeParse(written?.strategy).data ?? fallback };
}
