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

/** Matches a number that the built-in parser might round, and a key that a message's maps would silently drop. */
const NEEDS_EXACT_PARSER = /\d{16}|__proto__/;

const QUOTE = '"'.charCodeAt(0);
const BACKSLASH = "\\".charCodeAt(0);
const OPEN_BRACE = "{".charCodeAt(0);
const CLOSE_BRACE = "}".charCodeAt(0);

/**
 * The number of bytes up to the end of the first JSON object, or undefined if no object ends in `bytes`. Go's decoder
 * reads one value and stops. What follows is the next value of a stream, or is never looked at.
 */
export function endOfObject(bytes: Uint8Array): number | undefined {
  let depth = 0;
  let inString = false;
  for (let index = 0; index < bytes.length; index++) {
    const byte = bytes[index];
    if (byte === QUOTE) {
      inString = !inString;
    } else if (inString) {
      if (byte === BACKSLASH) index++;
    } else if (byte === OPEN_BRACE) {
      depth++;
    } else if (byte === CLOSE_BRACE) {
      depth--;
      if (depth <= 0) return index + 1;
    }
  }
  return undefined;
}

const bigintAsText = (_key: string, value: unknown) => (typeof value === "bigint" ? String(value) : value);

/** An integer that a JavaScript number would round comes out as text, which protobuf JSON takes just as well. */
export function parseJson(text: string): JsonValue {
  try {
    // The built-in parser is much cheaper, so it is used whenever it is exact.
    if (!NEEDS_EXACT_PARSER.test(text)) return JSON.parse(text);
    return JSON.parse(JSON.stringify(parseExactly(text), bigintAsText));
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
