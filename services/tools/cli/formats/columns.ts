// The columns of `-o custom-columns`, and the order of `--sort-by`.
import { UserError } from "../../../../shared/support/errors.ts";
import { quote } from "../../../../shared/support/quote.ts";
import { compareText } from "../../../../shared/support/records.ts";
import { type JsonPath, parseRelaxedPath, QUOTED, selectIfPresent } from "./jsonpath.ts";
import { textOf } from "./values.ts";

export interface Column {
  heading: string;
  path: JsonPath;
}

/** A comma in brackets or quotes belongs to its path. */
const COLUMN = new RegExp(String.raw`(?:\[(?:${QUOTED}|[^"'\]])*\]|[^,])+`, "g");

export function parseColumns(spec: string): Column[] {
  return (spec.match(COLUMN) ?? [""]).map((column) => {
    const [, heading, path] = /^([^:]*):(.+)$/s.exec(column) ?? [];
    if (heading === undefined || path === undefined) {
      throw new UserError(`a column is HEADING:PATH, such as NAME:.metadata.name, not ${quote(column)}`);
    }
    return { heading, path: parseRelaxedPath(path) };
  });
}

const valuesAt = (path: JsonPath, object: unknown): unknown[] =>
  selectIfPresent(path, object).filter((value) => value !== null && value !== undefined);

export function cellsOf(columns: Column[], object: unknown): string[] {
  return columns.map(({ path }) => {
    const values = valuesAt(path, object);
    return values.length === 0 ? "<none>" : values.map(textOf).join(",");
  });
}

const isNumeric = (value: unknown): value is number | bigint => typeof value === "number" || typeof value === "bigint";

function compareValues(a: unknown, b: unknown): number {
  if (a === undefined || b === undefined) return Number(a !== undefined) - Number(b !== undefined);
  if (isNumeric(a) && isNumeric(b)) return Number(a > b) - Number(a < b);
  return compareText(textOf(a), textOf(b));
}

/** Objects that lack the field come first. */
export function sortedBy<Item>(items: Item[], pathText: string): Item[] {
  const path = parseRelaxedPath(pathText);
  const keyed = items.map((item) => ({ item, key: valuesAt(path, item)[0] }));
  return keyed.sort((a, b) => compareValues(a.key, b.key)).map(({ item }) => item);
}
