import { randomUUID } from "node:crypto";
import type { Rule } from "../../shared/domain/rule.ts";
import { decide } from "../../shared/log/decide.ts";
import type { ServiceContext } from "../../shared/service/service.ts";
import type { Limit } from "./limit.ts";

/** Decides on the current state as `writer.commit` would, and changes nothing. */
export async function rehearse<Input, Result>(
  { reader, clock }: Pick<ServiceContext, "reader" | "clock">,
  reads: Limit,
  rule: Rule<Input, Result>,
  input: Input,
): Promise<{ result: Result; changes: never[] }> {
  await reads.run(() => reader.catchUp());
  const { result } = decide(reader.state, rule, input, { id: randomUUID(), by: "api", now: clock.now() });
  return { result, changes: [] };
}
