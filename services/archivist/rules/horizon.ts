import { HORIZON_KEY } from "../../../shared/domain/keys.ts";
import { emit, nothing, type Rule } from "../../../shared/domain/rule.ts";

/** Takes the oldest position that the log still holds, or a later one that drops expired keys. */
export const moveHorizon: Rule<number> = {
  name: "archivist.horizon",
  version: 1,
  logsInput: true,
  decide(state, first) {
    const position = Math.min(first, state.position);
    if (position <= Math.max(state.horizon, 1)) return nothing;
    return emit({ type: "HorizonMoved", entity: HORIZON_KEY, position });
  },
};
