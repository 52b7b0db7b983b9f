// The templates of `-o jsonpath`: text, with paths, quoted strings and `range` … `end` in braces.
import { UserError } from "../../../../shared/support/errors.ts";
import { quote } from "../../../../shared/support/quote.ts";
import { isQuoted, type JsonPath, parsePath, QUOTED, select, unquote } from "./jsonpath.ts";
import { textOf } from "./values.ts";

type Part = { text: string } | { path: JsonPath } | { range: JsonPath; body: Template };
export type Template = Part[];

const TOKEN = new RegExp(String.raw`(?<text>[^{]+)|\{(?<action>(?:${QUOTED}|[^"'}])*)\}|\{`, "gs");

export function parseTemplate(source: string): Template {
  const template: Template = [];
  /** The bodies around the one that is being read. As in kubectl, the last `end` may be left out. */
  const outer: Template[] = [];
  let body = template;
  for (const match of source.matchAll(TOKEN)) {
    const { text, action: written } = match.groups ?? {};
    const action = written?.trim();
    if (text !== undefined) body.push({ text });
    else if (action === undefined) throw new UserError(`unclosed action at ${quote(source.slice(match.index))}`);
    else if (isQuoted(action)) body.push({ text: unquote(action) });
    else if (action === "end") {
      const enclosing = outer.pop();
      if (!enclosing) throw new UserError("{end} has no {range} before it");
      body = enclosing;
    } else if (/^range\b/.test(action)) {
      const part = { range: parsePath(action.slice("range".length)), body: [] };
      body.push(part);
      outer.push(body);
      body = part.body;
    } else body.push({ path: parsePath(action) });
  }
  return template;
}

const spaced = (values: unknown[]): string => values.map(textOf).join(" ");

/** `show` gives the text for the values of one path. */
export function renderTemplate(template: Template, value: unknown, show = spaced): string {
  const pieces = template.map((part) => {
    if ("text" in part) return part.text;
    if ("path" in part) return show(select(part.path, value));
    return select(part.range, value)
      .map((item) => renderTemplate(part.body, item, show))
      .join("");
  });
  return pieces.join("");
}
