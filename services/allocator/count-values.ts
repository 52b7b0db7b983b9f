// How many values an encoded request holds, found without making any of them. Counting stops just above `most`.
import type { DescMessage } from "@bufbuild/protobuf";
import { BinaryReader, WireType } from "@bufbuild/protobuf/wire";

const [QUOTE, BACKSLASH, COMMA, BRACE, BRACKET, NEWLINE] = Buffer.from('"\\,{[\n');

/** Each value of a map or a list. In YAML, where a line break can end one, this is an estimate. */
export function valuesInText(text: Uint8Array, most: number, format: "json" | "yaml" = "json"): number {
  let count = 0;
  let inString = false;
  for (let index = 0; index < text.length && count <= most; index++) {
    const byte = text[index];
    if (byte === NEWLINE && format === "yaml") {
      inString = false;
      count += 1;
    } else if (byte === QUOTE) inString = !inString;
    else if (inString) index += Number(byte === BACKSLASH);
    else if (byte === COMMA || byte === BRACE || byte === BRACKET) count += 1;
  }
  return count;
}

/** The message, if any, that the field of each number holds. */
type Layout = (number: number) => Layout | undefined;

const MAP_VALUE_NUMBER = 2;

const layoutOf =
  (schema: DescMessage): Layout =>
  (number) => {
    const field = schema.fields.find((each) => each.number === number);
    const inner = field?.message && layoutOf(field.message);
    return field?.fieldKind === "map" ? (part) => (part === MAP_VALUE_NUMBER ? inner : undefined) : inner;
  };

/** Each field, at any depth. What is malformed is left for the decoder to refuse. */
export function valuesInProtobuf(schema: DescMessage, bytes: Uint8Array, most: number): number {
  const reader = new BinaryReader(bytes);
  let count = 0;
  const walk = (layout: Layout, end: number): void => {
    while (reader.pos < end && ++count <= most) {
      const [number, wireType] = reader.tag();
      const inner = wireType === WireType.LengthDelimited ? layout(number) : undefined;
      if (!inner) {
        reader.skip(wireType, number);
        continue;
      }
      const length = reader.uint32();
      walk(inner, reader.pos + length);
    }
  };
  try {
    walk(layoutOf(schema), bytes.length);
  } catch {
    return count;
  }
  return count;
}
