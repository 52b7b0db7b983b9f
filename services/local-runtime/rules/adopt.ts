import { eventsForFoundServer, type FoundServer, mayBeLost } from "../../../shared/domain/recovery.ts";
import { emit, nothing, type Rule } from "../../../shared/domain/rule.ts";

/** Puts a server back in the log if a recovery has lost it while its pod still runs. */
export const adoptServer: Rule<FoundServer> = {
  name: "adopt-server",
  version: 1,
  decide(state, found) {
    if (state.server(found.key) || !mayBeLost(state, found.key)) return nothing;
    return emit(...eventsForFoundServer(state, found));
  },
};
