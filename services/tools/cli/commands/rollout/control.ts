import type { RolloutAction } from "../../../../../shared/domain/control-rollout.ts";
import type { ActionResponse } from "../../../../api/rollout-schemas.ts";
import type { GlobalOptions } from "../../endpoints.ts";
import { say } from "../../output.ts";
import { qualifiedName } from "../../targets.ts";
import { rolloutClient } from "./client.ts";

const PAST_TENSE = { pause: "paused", resume: "resumed", promote: "promoted", retry: "retried" };

export async function control(action: RolloutAction, words: string[], options: GlobalOptions): Promise<void> {
  const { fleet, call } = await rolloutClient(words, options);
  const { changed } = await call<ActionResponse>(`/${action}`, { method: "POST" });
  say(`${qualifiedName(fleet)} ${changed ? "" : "already "}${PAST_TENSE[action]}`);
}
