import { UserError } from "../../../../shared/support/errors.ts";
import { requestJson } from "../client.ts";
import { findStack, type GlobalOptions } from "../endpoints.ts";
import { note, say } from "../output.ts";
import { apiPathOf, parseTargets, qualifiedName } from "../targets.ts";

export async function scale(words: string[], options: GlobalOptions & { replicas: number }): Promise<void> {
  const targets = parseTargets(words, options.namespace);
  if (targets.length === 0) throw new UserError("say what to scale, as in `scale fleet NAME --replicas 5`");
  const stack = await findStack(options);
  const body = JSON.stringify({ replicas: options.replicas });
  for (const target of targets) {
    const request = { method: "PUT", query: { namespace: target.namespace }, body } as const;
    const { warning } = await requestJson<{ warning?: string }>(stack, `${apiPathOf(target)}/scale`, request);
    if (warning) note(`Warning: ${warning}`);
    say(`${qualifiedName(target)} scaled`);
  }
}
