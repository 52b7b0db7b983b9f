import { integer, text } from "../define.ts";

const HOUR_MS = 3_600_000;

export const multiCluster = {
  "allocator.clusterName": text("local", "This cluster's name, returned as `matchyard.dev/cluster`."),
  "multiCluster.secretsDirectory": text(
    "",
    "A folder of `NAMESPACE/NAME/` folders that stand for policies' Secrets. Empty: read them from Kubernetes.",
  ),
  "multiCluster.secretCacheMs": integer(
    10_000,
    0,
    HOUR_MS,
    "How long a policy's Secret is used before it is read again.",
  ),
  "multiCluster.connectTimeoutMs": integer(5_000, 1, HOUR_MS, "How long connecting to another cluster may take."),
  "multiCluster.callTimeoutMs": integer(10_000, 1, HOUR_MS, "How long one call to another cluster may take."),
  "multiCluster.clusterTimeoutMs": integer(
    30_000,
    1,
    HOUR_MS,
    "How long all of a request's calls to one cluster may take.",
  ),
  "multiCluster.passes": integer(7, 1, 20, "How many times a request goes through a failing cluster's endpoints."),
  "multiCluster.firstPauseMs": integer(100, 0, HOUR_MS, "The pause after the first failed pass. It doubles each time."),
};
