// Turns specs as users write them into specs as the log stores them. Spellings that mean the same come out the same,
// because a fleet rolls out whenever its template differs.

import { mapValues } from "../support/records.ts";
import type { WrittenFleetSpec, WrittenServerSpec, WrittenSetSpec } from "./manifest-schemas.ts";
import type {
  Container,
  FleetSpec,
  GameServerSetSpec,
  GameServerSpec,
  Health,
  Metadata,
  TemplateSpec,
} from "./specs.ts";

const positiveOr = (value: number | undefined, fallback: number): number =>
  value !== undefined && value > 0 ? value : fallback;

function defaultHealth(health: TemplateSpec["health"] = {}): Health {
  const { disabled = false, initialDelaySeconds = 0, periodSeconds = 0, failureThreshold = 0 } = health;
  if (disabled) return { disabled, initialDelaySeconds, periodSeconds, failureThreshold };
  return {
    disabled,
    initialDelaySeconds: positiveOr(initialDelaySeconds, 5),
    periodSeconds: positiveOr(periodSeconds, 5),
    failureThreshold: positiveOr(failureThreshold, 3),
  };
}

/** Applies the defaults that Agones gives a GameServer on creation. */
export function withDefaults(spec: TemplateSpec): GameServerSpec {
  const [first, ...others] = spec.template.spec.containers;
  // With one container, that one is the game, whatever `container` says.
  const container = first && others.length === 0 ? first.name : (spec.container ?? "");
  return {
    ...spec,
    container,
    ports: (spec.ports ?? []).map((port) => ({
      ...port,
      portPolicy: port.portPolicy ?? "Dynamic",
      range: port.range || "default",
      protocol: port.protocol ?? "UDP",
      container: port.container || container,
    })),
    health: defaultHealth(spec.health),
    scheduling: spec.scheduling ?? "Packed",
    sdkServer: {
      logLevel: spec.sdkServer?.logLevel ?? "Info",
      grpcPort: spec.sdkServer?.grpcPort ?? 9357,
      httpPort: spec.sdkServer?.httpPort ?? 9358,
    },
    eviction: { safe: spec.eviction?.safe ?? "Never" },
  };
}

export const DEFAULT_CAPACITY = 1000;
const DEFAULT_ROLLOUT_STEP = "25%";

const isEmpty = (value: unknown): boolean =>
  value === undefined || value === "" || (typeof value === "object" && Object.keys(value ?? {}).length === 0);

/** Every field that may be empty must be optional in `Kept`. */
const withoutEmpty = <Kept extends object>(fields: Kept): Kept =>
  Object.fromEntries(Object.entries(fields).filter(([, value]) => !isEmpty(value))) as Kept;

export const storedMetadata = ({ labels = {}, annotations = {} }: Partial<Metadata> = {}): Metadata => ({
  labels,
  annotations,
});

export function storedTemplateSpec(written: WrittenServerSpec): TemplateSpec {
  const {
    immutableReplicas: _immutableReplicas,
    ports,
    players,
    counters = {},
    lists = {},
    template,
    ...rest
  } = written;
  const containers = template.spec.containers.map(withoutEmptyResources);
  return withoutEmpty({
    ...rest,
    ports: ports?.map(withoutEmpty),
    players: players && { initialCapacity: String(players.initialCapacity ?? 0) },
    counters: mapValues(counters, ({ count = 0, capacity = DEFAULT_CAPACITY }) => ({
      count: String(count),
      capacity: String(capacity),
    })),
    lists: mapValues(lists, ({ capacity = DEFAULT_CAPACITY, values = [] }) => ({ capacity: String(capacity), values })),
    template: withoutEmpty({ metadata: withoutEmpty(template.metadata ?? {}), spec: { ...template.spec, containers } }),
  });
}

/** Kubernetes prints `resources: {}` where none were written. */
function withoutEmptyResources(container: Container): Container {
  const { resources, ...rest } = container;
  return isEmpty(resources) ? rest : container;
}

export function storedSetSpec(written: Omit<WrittenSetSpec, "replicas"> & { replicas?: number }): GameServerSetSpec {
  const { replicas = 0, scheduling, priorities, allocationOverflow, template } = written;
  return withoutEmpty({
    replicas,
    scheduling,
    priorities: priorities?.map(({ type, key, order = "Ascending" }) => ({ type, key, order })),
    allocationOverflow: allocationOverflow && storedMetadata(allocationOverflow),
    template: { metadata: storedMetadata(template.metadata), spec: storedTemplateSpec(template.spec) },
  });
}

export function storedFleetSpec(written: WrittenFleetSpec): FleetSpec {
  const { type = "RollingUpdate", rollingUpdate = {} } = written.strategy ?? {};
  const { maxSurge = DEFAULT_ROLLOUT_STEP, maxUnavailable = DEFAULT_ROLLOUT_STEP } = rollingUpdate;
  return {
    ...storedSetSpec(written),
    scheduling: written.scheduling ?? "Packed",
    strategy: type === "RollingUpdate" ? { type, rollingUpdate: { maxSurge, maxUnavailable } } : { type },
  };
}
