// Parses the GameServer of `--file`. It applies no defaults, and reads only the fields that the SDK shows.
import { z } from "zod";
import { parseDocuments } from "../../../shared/support/documents.ts";
import { UserError } from "../../../shared/support/errors.ts";
import { int64Schema, MAX_INT64 } from "../../../shared/support/int64.ts";
import { escapeInvisible } from "../../../shared/support/quote.ts";
import type { LocalServer } from "./local-sdk.ts";

/** An absent or empty field reads as `zero`. */
const orElse = <Schema extends z.ZodType>(schema: Schema, zero: unknown) =>
  z.preprocess((value) => value ?? zero, schema);
const fields = <Shape extends z.ZodRawShape>(shape: Shape) => orElse(z.object(shape), {});
const mapOf = <Schema extends z.ZodType>(value: Schema) => orElse(z.record(z.string(), value), {});
const listOf = <Schema extends z.ZodType>(item: Schema) => orElse(z.array(item), []);

const text = orElse(z.string("must be text; put it in quotes"), "");
const wholeUpTo = (max: bigint) => {
  const rule = `must be a whole number from 0 to ${max}`;
  const digits = z.union([z.number(), z.bigint(), z.string()], rule).transform(String);
  return orElse(
    digits.refine((value) => int64Schema.safeParse(value).success && BigInt(value) <= max, rule),
    0,
  );
};
const int64 = wholeUpTo(MAX_INT64);
const int32 = wholeUpTo(2n ** 31n - 1n).transform(Number);
const unixSeconds = z.iso
  .datetime({ offset: true })
  .nullish()
  .transform((time) => String(time ? Math.floor(Date.parse(time) / 1_000) : 0));

const serverSchema = z.object({
  metadata: fields({
    name: text,
    namespace: text,
    uid: text,
    resourceVersion: text,
    generation: int64,
    creationTimestamp: unixSeconds,
    deletionTimestamp: unixSeconds,
    annotations: mapOf(text),
    labels: mapOf(text),
  }),
  spec: fields({
    health: fields({
      disabled: orElse(z.boolean(), false),
      periodSeconds: int32,
      failureThreshold: int32,
      initialDelaySeconds: int32,
    }),
  }),
  status: fields({
    state: text,
    address: text,
    addresses: listOf(fields({ type: text, address: text })),
    ports: listOf(fields({ name: text, port: int32 })),
    players: orElse(z.object({ count: int64, capacity: int64, ids: listOf(text) }).nullable(), null),
    counters: mapOf(fields({ count: int64, capacity: int64 })),
    lists: mapOf(fields({ capacity: int64, values: listOf(text) })),
  }),
});

/** A file that was written for Agones's local mode may leave the kind out. */
const namedServer = z.object({ kind: z.literal("GameServer") });
const bareServer = z
  .looseObject({ kind: z.undefined().optional() })
  .refine((value) => ["metadata", "spec", "status"].some((key) => key in value));
const kubectlList = z.object({ items: z.array(z.unknown()) }).transform(({ items }) => items);

export function parseServer(bytes: Uint8Array, fileName: string): LocalServer {
  const refuse = (cause: string) => new UserError(escapeInvisible(`${fileName}: ${cause}`));
  const found = parseDocuments(bytes, fileName)
    .flatMap(({ value }) => kubectlList.safeParse(value).data ?? value)
    .filter((value) => namedServer.or(bareServer).safeParse(value).success);
  if (found.length !== 1) throw refuse(`must hold one object of kind GameServer, but holds ${found.length}`);
  const { data, error } = serverSchema.safeParse(found[0]);
  if (error) throw refuse(`${error.issues[0]?.path.join(".")}: ${error.issues[0]?.message}`);
  const { resourceVersion, ...objectMeta } = data.metadata;
  return { resourceVersion, view: { objectMeta, spec: data.spec, status: data.status } };
}
