import type { z } from "zod";
import { quote, spellInvisible } from "../support/quote.ts";
import { type Cause, invalid } from "./metadata.ts";

const pathText = (path: readonly PropertyKey[]): string =>
  spellInvisible(path.map((part) => (typeof part === "number" ? `[${part}]` : `.${String(part)}`)).join("")).slice(1);

export const causesOf = ({ issues }: z.ZodError): Cause[] =>
  issues.flatMap((issue): Cause[] =>
    issue.code === "unrecognized_keys"
      ? issue.keys.map((key) => ({
          path: pathText([...issue.path, key]),
          type: "UnknownField",
          message: `unknown field ${quote(key)}`,
        }))
      : [invalid(pathText(issue.path), issue.message)],
  );
