import type { Rule } from "../domain/rule.ts";
import type { ServiceContext } from "../service/service.ts";
import { Random } from "../support/random.ts";
import type { KubeClient } from "./client.ts";

export interface RuntimeContext extends ServiceContext {
  client: KubeClient;
  /** Aborts when the service stops. */
  signal: AbortSignal;
}

/** Most of what a watch brings is no news, and finding that out here spares it the writer's queue. */
export async function report<Input>(context: RuntimeContext, rule: Rule<Input, unknown>, input: Input): Promise<void> {
  const { reader, writer, clock, signal } = context;
  const trial = rule.decide(reader.state, input, { now: clock.now(), attempt: 0, random: new Random(rule.name) });
  if (trial.events.length > 0) await writer.commit(rule, input, { signal });
}
