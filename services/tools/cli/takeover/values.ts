// What becomes of each of Agones's Helm values. Only keys are reported, since values can hold private keys.
import { isRecord } from "../../../../shared/support/json.ts";

const COPY_IT = "copy it";
const COMPONENT = "(controller|extensions|allocator|ping)";
const EXPOSURE = "serviceType|loadBalancerIP|loadBalancerSourceRanges|annotations|externalTrafficPolicy|ipFamilyPolicy";
const PLACEMENT = "resources|nodeSelector|tolerations|affinity|topologySpreadConstraints|labels|annotations|env";

/**
 * Each entry is a pattern of keys and the advice for them, in which `$1` stands for the pattern's first group. A map
 * whose key matches no pattern is looked at entry by entry. The docs give the same advice.
 */
const ADVICE: [string, string][] = [
  ["gameservers.(namespaces|minPort|maxPort|additionalPortRanges|lists.maxItems)", COPY_IT],
  ["agones.(registerWebhooks|registerApiService|crds.install)", COPY_IT],
  ["agones.serviceaccount.sdk.annotations", "copy it; new pods run as matchyard-sdk, which your cloud must know too"],
  ["agones.image.sdk.(cpuRequest|cpuLimit|memoryRequest|memoryLimit|alwaysPull)", COPY_IT],
  ["agones.allocator.(disableTLS|disableMTLS|service.(grpc|http).(port|enabled))", COPY_IT],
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
  [`agones.${COMPONENT}.logLevel`, "settings: log.level"],
  [`agones.${COMPONENT}.apiServerQPS`, "settings: kube.writesPerSecond"],
  ["agones.metrics.serviceMonitor", "prometheus.podMonitor"],
  ["agones.featureGates", "not needed: counters, lists, players, schedules and Wasm are always on"],
  [
    "agones.image.(registry|tag|controller|extensions|allocator|ping|sdk.(name|tag))",
    "not needed: give Matchyard's own as image",
  ],
];

const RULES = ADVICE.map(([keys, advice]) => ({ advice, pattern: new RegExp(`^${keys.replaceAll(".", "\\.")}$`) }));

export function adviceOnValues(value: unknown, key = ""): { key: string; advice: string }[] {
  const rule = RULES.find(({ pattern }) => pattern.test(key));
  if (rule) return [{ key, advice: key.replace(rule.pattern, rule.advice) }];
  if (!isRecord(value)) return key ? [{ key, advice: "Matchyard has no such value" }] : [];
  return Object.entries(value).flatMap(([name, inner]) => adviceOnValues(inner, key ? `${key}.${name}` : name));
}
