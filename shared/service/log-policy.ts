import type { PolicyDefinition } from "../domain/policy.ts";
import type { ServiceContext } from "./service.ts";

/** Logs a service's settings once, at its start, however long the log takes. */
export async function logPolicy<Values>(
  { writer }: Pick<ServiceContext, "writer">,
  policy: PolicyDefinition<Values>,
  values: Values,
): Promise<void> {
  await writer.commit(policy.rule, values, { timeoutMs: Number.POSITIVE_INFINITY });
}
