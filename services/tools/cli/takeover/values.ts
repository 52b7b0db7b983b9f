// What becomes of each of Agones's Helm values. Only keys are reported, since values can hold private keys.
import { isRecord } from "../../../../shared/support/json.ts";

const SAME = "copy it";
const PART = "(controller|extensions|allocator|ping)";
const EXPOSURE = "serviceType|loadBalancerIP|loadBalancerSourceRanges|annotations|externalTrafficPolicy|ipFamilyPolicy";
const PLACEMENT = "resources|nodeSelector|tolerations|affinity|topologySpreadConstraints|labels|annotations|env";

/** A key that is not here is looked into, if it is a map. docs/clouds.md has the same for people. */
const ADVICE: [string, string][] = [
  ["gameservers.(namespaces|minPort|maxPort|additionalPortRanges|lists.maxItems)", SAME],
  ["agones.(registerWebhooks|registerApiService|crds.install)", SAME],
  ["agones.serviceaccount.sdk.annotations", "copy it; new pods run as matchyard-sdk, which your cloud must know too"],
  ["agones.image.sdk.(cpuRequest|cpuLimit|memoryRequest|memoryLimit|alwaysPull)", SAME],
  ["agones.allocator.(disableTLS|disableMTLS|service.(grpc|http).(port|enabled))", SAME],
  [
    `agones.allocator.(generateTLS|generateClientTLS|tlsCert|tlsKey|clientCAs|service.(${EXPOSURE}|(grpc|http).nodePort))`,
    "not needed: Agones's Service and Secrets are kept",
  ],
  ["agones.ping", "not needed: Agones's ping service is kept"],
  ["agones.(createPriorityClass|priorityClassName|serviceaccount.sdk.name)", "not needed: Matchyard has its own"],
  ["agones.allocator.service.http.unallocatedStatusCode", "settings: allocator.httpUnallocatedStatusCode"],
  ["agones.allocator.remoteAllocationTimeout", "settings: multiCluster.callTimeoutMs"],
  ["agones.allocator.totalRemoteAllocationTimeout", "settings: multiCluster.clusterTimeoutMs"],
  [`agones.allocator.(replicas|${PLACEMENT})`, "services.allocator.$1"],
  [`agones.extensions.(replicas|hostNetwork|${PLACEMENT})`, "services.kube-resources.$1"],
  [`agones.controller.(replicas|${PLACEMENT})`, "defaults.$1"],
  [`agones.${PART}.logLevel`, "settings: log.level"],
  [`agones.${PART}.apiServerQPS`, "settings: kube.writesPerSecond"],
  ["agones.metrics.serviceMonitor", "prometheus.podMonitor"],
  ["agones.featureGates", "not needed: counters, lists, players, schedules and Wasm are always on"],
  [
    "agones.image.(registry|tag|controller|extensions|allocator|ping|sdk.(name|tag))",
    "not needed: give Matchyard's own as image",
  ],
];

const PATTERNS = ADVICE.map(([keys, advice]) => ({ advice, keys: new RegExp(`^${keys.replaceAll(".", "\\.")}$`) }));

export function adviceOnValues(value: unknown, key = ""): { key: string; advice: string }[] {
  const known = PATTERNS.find(({ keys }) => keys.test(key));
  if (known) return [{ key, advice: key.replace(known.keys, known.advice) }];
  if (!isRecord(value)) return key ? [{ key, advice: "Matchyard has no such value" }] : [];
  return Object.entries(value).flatMap(([name, inner]) => adviceOnValues(inner, key ? `${key}.${name}` : name));
}
