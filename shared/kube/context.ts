import type { Rule } from "../domain/rule.ts";
import { commitIfNeeded } from "../service/commit-if-needed.ts";
import type { ServiceContext } from "../service/service.ts";
import type { KubeClient } from "./client.ts";

export interface RuntimeContext extends ServiceContext {
  client: KubeClient;
  /** Aborts when the service stops. */
  signal: AbortSignal;
}

/** Logs what was seen in Kubernetes, if it is news. */
export async function report<Input>(context: RuntimeContext, rule: Rule<Input, unknown>, input: Input): Promise<void> {
  await commitIfNeeded(context, rule, input, { signal: context.signal });
}
