import type { ResourceTarget } from "../../../../shared/domain/view-kinds.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import { requestJson } from "../client.ts";
import { findStack } from "../endpoints.ts";
import { note, say } from "../output.ts";
import { findTargets, parseSelection, type SelectionOptions } from "../selection.ts";
import { apiPathOf, qualifiedName } from "../targets.ts";

export async function scale(words: string[], options: SelectionOptions & { replicas: number }): Promise<void> {
  const selection = await parseSelection(words, options, { verb: "scale" });
  const stack = await findStack(options);
  // A file often holds a fleet's autoscaler too.
  const hasSize = ({ kind }: ResourceTarget) => !options.filename || kind === "fleet" || kind === "gss";
  const targets = (await findTargets(stack, selection)).filter(hasSize);
  if (targets.length === 0) throw new UserError("no objects passed to scale");
  const body = JSON.stringify({ replicas: options.replicas });
  for (const target of targets) {
    const request = { method: "PUT", query: { namespace: target.namespace }, body } as const;
    const { warning } = await requestJson<{ warning?: string }>(stack, `${apiPathOf(target)}/scale`, request);
    if (warning) note(`Warning: ${warning}`);
    say(`${qualifiedName(target)} scaled`);
  }
}
