import { type EntityKey, nodeKey } from "../../../../shared/domain/keys.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import { quote } from "../../../../shared/support/quote.ts";
import { parseTime } from "../../../../shared/support/time.ts";
import { explain } from "../../replay/explain/explain.ts";
import { explanationLines } from "../../replay/explain/text.ts";
import type { GlobalOptions } from "../endpoints.ts";
import { print, printData } from "../output.ts";
import { openRecording } from "../recordings.ts";
import { parseTargets } from "../targets.ts";

export interface ExplainOptions extends GlobalOptions {
  file?: string;
  since?: string;
  until?: string;
  all?: boolean;
  output?: "json" | "yaml";
}

function keyOf(word: string, namespace: string | undefined): EntityKey {
  const [target] = parseTargets([word], namespace);
  if (!target)
    throw new UserError(`${quote(word)} is not of the form gs/NAME, node/NAME, fleet/NAME, gss/NAME or fas/NAME`);
  return target.kind === "node" ? nodeKey(target.name) : `${target.kind}/${target.namespace}/${target.name}`;
}

export async function explainCommand(
  word: string,
  archive: string | undefined,
  options: ExplainOptions,
): Promise<void> {
  const { file, since, until, all, output, namespace } = options;
  if (archive !== undefined && file !== undefined) throw new UserError("give one archive, not two");
  const nowMs = Date.now();
  const [sinceMs, untilMs] = [since, until].map((text) => (text === undefined ? undefined : parseTime(text, nowMs)));
  const question = { subject: keyOf(word, namespace), all, sinceMs, untilMs };
  const explanation = await explain(await openRecording(file ?? archive, options), question);
  await (output ? printData(explanation, output) : print(explanationLines(explanation).join("\n")));
}
