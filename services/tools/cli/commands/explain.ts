import { type EntityKey, kindOf } from "../../../../shared/domain/keys.ts";
import { keyOfTarget } from "../../../../shared/domain/view-kinds.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import { quote } from "../../../../shared/support/quote.ts";
import { parseEndTime, parseTime } from "../../../../shared/support/time.ts";
import { explain } from "../../replay/explain/explain.ts";
import { explanationLines } from "../../replay/explain/text.ts";
import type { GlobalOptions } from "../endpoints.ts";
import { print, printData } from "../output.ts";
import { fetchExcerpt, openRecording } from "../recordings.ts";
import { parseTargets } from "../targets.ts";

interface ExplainOptions extends GlobalOptions {
  file?: string;
  since?: string;
  until?: string;
  all?: boolean;
  output?: "json" | "yaml";
}

function parseSubject(word: string, namespace: string | undefined): EntityKey {
  const [target] = parseTargets([word], namespace);
  if (!target) {
    throw new UserError(`${quote(word)} is not of the form gs/NAME, node/NAME, fleet/NAME, gss/NAME or fas/NAME`);
  }
  return keyOfTarget(target);
}

export async function explainCommand(
  word: string,
  archive: string | undefined,
  options: ExplainOptions,
): Promise<void> {
  const { file, since, until, all, output, namespace } = options;
  if (archive !== undefined && file !== undefined) throw new UserError("give one archive, not two");
  const nowMs = Date.now();
  const sinceMs = since === undefined ? undefined : parseTime(since, nowMs);
  const untilMs = until === undefined ? undefined : parseEndTime(until, nowMs, sinceMs);
  const query = { subject: parseSubject(word, namespace), all, sinceMs, untilMs };
  const source = file ?? archive;
  const isServerOfStack = source === undefined && kindOf(query.subject) === "gs";
  const excerpt = isServerOfStack ? await fetchExcerpt(options, query.subject, untilMs) : undefined;
  const recording = excerpt ?? (await openRecording(source, options));
  const explanation = await explain(recording, query);
  if (output) await printData(explanation, output);
  else await print(explanationLines(explanation).join("\n"));
}
