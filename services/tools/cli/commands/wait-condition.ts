// What `wait --for` waits for.
import type { View } from "../../../../shared/domain/views.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import { quote } from "../../../../shared/support/quote.ts";
import { parseRelaxedPath, QUOTED, selectIfPresent } from "../formats/jsonpath.ts";
import { textOf } from "../formats/values.ts";

export interface Condition {
  type: "create" | "delete" | "state";
  /** `view` is undefined while there is no such object. */
  isMet(view: View | undefined): boolean;
}

/** A GameServer has no conditions, so its state stands in for them. */
function statusOf(view: View, type: string): string | undefined {
  if (view.kind === "GameServer") return String(view.status.state.toLowerCase() === type);
  const conditions = view.status && "conditions" in view.status ? view.status.conditions : [];
  return conditions.find((condition) => condition.type.toLowerCase() === type)?.status.toLowerCase();
}

function statusCondition(text: string): Condition {
  const [, type, wanted = "true"] = /^([^=]+)(?:=(.+))?$/.exec(text.toLowerCase()) ?? [];
  if (!type) throw new UserError("give a condition, as in --for=condition=Available or condition=Available=false");
  return { type: "state", isMet: (view) => view !== undefined && statusOf(view, type) === wanted };
}

/** The path ends at the first `=` that is outside its brackets. */
const PATH_AND_VALUE = new RegExp(String.raw`^((?:\[(?:${QUOTED}|[^"'\]])*\]|[^=[])+)(?:=(.+))?$`, "s");

function pathCondition(text: string): Condition {
  const [, pathText = "", written] = PATH_AND_VALUE.exec(text) ?? [];
  if (!pathText) throw new UserError("give a path, as in --for=jsonpath='{.status.state}'=Ready");
  // A script that quotes the whole flag leaves the inner quotes in.
  const withoutQuotes = (word: string) => word.replace(/^(['"])(.*)\1$/s, "$2");
  const path = parseRelaxedPath(withoutQuotes(pathText));
  function isMet(view: View | undefined): boolean {
    const values = view ? selectIfPresent(path, view).filter((value) => value !== null) : [];
    if (written === undefined || values.length === 0) return values.length > 0;
    const [value, ...others] = values;
    if (others.length > 0) throw new UserError(`${quote(pathText)} matches more than one value`);
    if (typeof value === "object") throw new UserError(`${quote(pathText)} leads to a map or a list, not to one value`);
    return textOf(value).trim() === withoutQuotes(written).trim();
  }
  return { type: "state", isMet };
}

export function parseCondition(text: string): Condition {
  const [, word = "", rest] = /^([^=]*)(?:=(.*))?$/s.exec(text) ?? [];
  const type = word.toLowerCase();
  if (type === "create" && rest === undefined) return { type, isMet: (view) => view !== undefined };
  if (type === "delete" && rest === undefined) return { type, isMet: (view) => view === undefined };
  if (type === "condition") return statusCondition(rest ?? "");
  if (type === "jsonpath") return pathCondition(rest ?? "");
  throw new UserError(
    `--for takes create, delete, condition=TYPE[=STATUS] or jsonpath=PATH[=VALUE], not ${quote(text)}`,
  );
}
