import type { PolicyDefinition } from "../domain/policy.ts";
import { dryRun, type Rule } from "../domain/rule.ts";
import { timeToDecide } from "../log/log-time.ts";
import type { CallOptions, CommitOutcome } from "../log/writer.ts";
import type { ServiceContext } from "./service.ts";

/** Most changes and observations call for no event. Finding that out first spares them the writer's queue. */
export async function commitIfNeeded<Input, Result>(
  { reader, writer, clock }: Pick<ServiceContext, "reader" | "writer" | "clock">,
  rule: Rule<Input, Result>,
  input: Input,
  options: CallOptions,
): Promise<Pick<CommitOutcome<Result>, "result" | "changes">> {
  const { events, result } = dryRun(reader.state, rule, input, timeToDecide(clock, reader.state));
  return events.length === 0 ? { result, changes: [] } : writer.commit(rule, input, options);
}

/** Commits a service's settings to the log at its start, and waits for as long as the log takes. */
export async function logPolicy<Values>(
  { writer }: Pick<ServiceContext, "writer">,
  policy: PolicyDefinition<Values>,
  values: Values,
): Promise<void> {
  await writer.commit(policy.rule, values, { timeoutMs: Number.POSITIVE_INFINITY });
}
