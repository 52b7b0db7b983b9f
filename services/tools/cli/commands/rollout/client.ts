// Finds the fleet that a `rollout` command is about, and calls the api's routes for its rollout.
import type { ResourceTarget } from "../../../../../shared/domain/view-kinds.ts";
import { UserError } from "../../../../../shared/support/errors.ts";
import { type RequestOptions, requestJson } from "../../client.ts";
import { findStack, type GlobalOptions } from "../../endpoints.ts";
import { apiPathOf, parseTargets } from "../../targets.ts";

export interface RolloutClient {
  fleet: ResourceTarget;
  /** `path` is what follows `/rollout`. */
  call<Value>(path: string, options?: RequestOptions): Promise<Value>;
}

export async function rolloutClient(words: string[], options: GlobalOptions): Promise<RolloutClient> {
  const [fleet, ...others] = parseTargets(words, options.namespace);
  if (fleet?.kind !== "fleet" || others.length > 0) throw new UserError("name one fleet, as fleet/NAME or fleet NAME");
  const stack = await findStack(options);
  return {
    fleet,
    call(path, request = {}) {
      const query = { namespace: fleet.namespace, ...request.query };
      return requestJson(stack, `${apiPathOf(fleet)}/rollout${path}`, { ...request, query });
    },
  };
}
