import { FLEET_LABEL } from "../../../../shared/agones/names.ts";
import type { ResourceTarget } from "../../../../shared/domain/view-kinds.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import type { LogLine } from "../../../api/routes/logs.ts";
import { findStack, type Stack } from "../endpoints.ts";
import { inWholeLines, shownSafely } from "../game-text.ts";
import { note, write } from "../output.ts";
import { findTargets, noResourcesMessage, parseSelection, type SelectionOptions, throwIfAny } from "../selection.ts";
import { requestLines } from "../stream.ts";
import { apiPathOf, parseTargets } from "../targets.ts";

interface LogsOptions extends SelectionOptions {
  container?: string;
  follow?: boolean;
  previous?: boolean;
  /** -1 is every line. */
  tail?: number;
  prefix?: boolean;
  maxLogRequests: number;
}

/** kubectl's default with a selector. */
const TAIL_OF_SEVERAL = 10;

/** Reads `NAME`, `gs/NAME` or `gs NAME`. */
export function parseServer(words: string[], namespace: string | undefined): ResourceTarget {
  const isBareName = words.length === 1 && !words[0]?.includes("/");
  const [target, ...others] = parseTargets(isBareName ? ["gs", ...words] : words, namespace);
  if (!target || others.length > 0) throw new UserError("give one game server, as NAME or gs/NAME, or give -l LABELS");
  if (target.kind === "gs") return target;
  const hint = target.kind === "fleet" ? `; for those of a fleet, give -l ${FLEET_LABEL}=${target.name}` : "";
  throw new UserError(`only a game server has logs${hint}`);
}

async function* outputOf(stack: Stack, target: ResourceTarget, options: LogsOptions): AsyncGenerator<Buffer> {
  const { container, follow, previous, selector, tail = selector === undefined ? -1 : TAIL_OF_SEVERAL } = options;
  const query = { namespace: target.namespace, container, follow, previous, tail: tail < 0 ? undefined : tail };
  const { lines } = await requestLines(stack, `${apiPathOf(target)}/logs`, query, { method: "POST" });
  for await (const text of lines) {
    const line: LogLine = JSON.parse(text);
    if ("note" in line) note(line.note);
    else yield Buffer.from(line.base64, "base64");
  }
}

async function printOutput(stack: Stack, target: ResourceTarget, options: LogsOptions): Promise<void> {
  const { prefix, selector } = options;
  let chunks: AsyncIterable<Buffer> = outputOf(stack, target, options);
  if (prefix || selector !== undefined) chunks = inWholeLines(chunks, prefix ? `[gs/${target.name}] ` : "");
  for await (const chunk of process.stdout.isTTY ? shownSafely(chunks) : chunks) await write(chunk);
}

async function printSelected(stack: Stack, words: string[], options: LogsOptions): Promise<void> {
  const { follow, maxLogRequests } = options;
  const selection = await parseSelection(words.length === 0 ? ["gs"] : words, options, { verb: "read" });
  const targets = await findTargets(stack, selection);
  if (targets.length === 0) note(noResourcesMessage(options));
  if (follow && targets.length > maxLogRequests) {
    throw new UserError(`that would follow ${targets.length} servers, but --max-log-requests is ${maxLogRequests}`);
  }
  const failures: string[] = [];
  const printOne = (target: ResourceTarget) =>
    printOutput(stack, target, options).catch((error: unknown) => {
      if (!(error instanceof UserError)) throw error;
      failures.push(error.message);
    });
  if (follow) await Promise.all(targets.map(printOne));
  else for (const target of targets) await printOne(target);
  throwIfAny(failures);
}

export async function logs(words: string[], options: LogsOptions): Promise<void> {
  if (options.selector !== undefined) return printSelected(await findStack(options), words, options);
  const target = parseServer(words, options.namespace);
  await printOutput(await findStack(options), target, options);
}
