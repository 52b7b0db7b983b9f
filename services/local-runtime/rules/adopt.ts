import { adoptionOf, type FoundServer, mayBeLost } from "../../../shared/domain/recovery.ts";
import { emit, nothing, type Rule } from "../../../shared/domain/rule.ts";

/** Takes in the server of a pod that runs, after a recovery. */
export const adoptServer: Rule<FoundServer> = {
  name: "adopt-server",
  version: 1,
  decide: (state, found) =>
    state.server(found.key) || !mayBeLost(state, found.key) ? nothing : emit(...adoptionOf(state, found)),
};
