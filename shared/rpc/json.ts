// Protobuf JSON as Agones's REST gateways read and write it.
import {
  create,
  type DescMessage,
  fromJson,
  type JsonObject,
  type JsonValue,
  type MessageInitShape,
  type MessageShape,
  toJson,
} from "@bufbuild/protobuf";
import { messageOf, UserError } from "../support/errors.ts";
import { parseJson as parseExactly } from "../support/json.ts";
import { Code, RpcError } from "./errors.ts";

/** What the built-in parser might round, and a key that a message's maps would silently drop. */
const NEEDS_CARE = /\d{16}|__proto__/;

const bigintAsText = (_key: string, value: unknown) => (typeof value === "bigint" ? String(value) : value);

/** An integer that a JavaScript number would round comes out as text, which protobuf JSON takes just as well. */
export function parseJson(text: string): JsonValue {
  try {
    // The built-in parser is far leaner, so it serves whenever it can.
    return JSON.parse(NEEDS_CARE.test(text) ? JSON.stringify(parseExactly(text), bigintAsText) : text);
  } catch (error) {
    const cause = error instanceof UserError ? error.message : `invalid JSON: ${messageOf(error)}`;
    throw new RpcError(Code.InvalidArgument, cause);
  }
}

/** Unknown keys and unknown enum names are dropped, unless `unknown` says otherwise. */
export function messageFromJson<Schema extends DescMessage>(
  schema: Schema,
  json: JsonValue,
  unknown: "drop" | "refuse" = "drop",
): MessageShape<Schema> {
  try {
    return fromJson(schema, json, { ignoreUnknownFields: unknown === "drop" });
  } catch (error) {
    throw new RpcError(Code.InvalidArgument, messageOf(error));
  }
}

/** The library leaves an absent message out, where Agones writes null unless the field is marked `optional`. */
function addNulls(schema: DescMessage, json: JsonValue | undefined): void {
  if (schema.typeName.startsWith("google.protobuf.")) return;
  const object = json as JsonObject;
  for (const { name, message, fieldKind, proto } of schema.fields) {
    if (!message) continue;
    const value = object[name];
    if (value === undefined) {
      if (!proto.proto3Optional) object[name] = null;
    } else if (fieldKind === "message") {
      addNulls(message, value);
    } else {
      for (const item of Object.values(value as JsonObject)) addNulls(message, item);
    }
  }
}

/** Every field is written, under its name in the proto file. */
export function messageToJson<Schema extends DescMessage>(
  schema: Schema,
  message: MessageInitShape<Schema>,
): JsonValue {
  const json = toJson(schema, create(schema, message), { alwaysEmitImplicit: true, useProtoFieldName: true });
  addNulls(schema, json);
  return json;
}
