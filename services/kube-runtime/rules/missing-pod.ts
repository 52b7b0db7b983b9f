import { awaitsAdoptedPod } from "../../../shared/domain/game-server.ts";
import type { ServerReference } from "../../../shared/domain/observe.ts";
import { emit, nothing, type Rule } from "../../../shared/domain/rule.ts";

/** The server had a pod under Agones, and a live read finds none. */
export const observePodMissing: Rule<ServerReference> = {
  name: "observe-pod-missing",
  version: 1,
  decide(state, { key: entity, uid }) {
    const server = state.server(entity);
    if (server?.uid !== uid || !awaitsAdoptedPod(server)) return nothing;
    return emit({
      type: "MarkedUnhealthy",
      entity,
      reason: "PodDeleted",
      message: "its pod was gone when it was adopted",
    });
  },
};
