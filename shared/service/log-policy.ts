import type { PolicyDefinition } from "../domain/policy.ts";
import type { ServiceContext } from "./service.ts";

/** Commits a service's settings to the log at its start, and waits for as long as the log takes. */
export async function logPolicy<Values>(
  { writer }: Pick<ServiceContext, "writer">,
  policy: PolicyDefinition<Values>,
  values: Values,
): Promise<void> {
  await writer.commit(policy.rule, values, { timeoutMs: Number.POSITIVE_INFINITY });
}
