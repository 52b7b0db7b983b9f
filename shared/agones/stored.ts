import { mapValues } from "../support/records.ts";
import type { WrittenFleetSpec, WrittenServerSpec, WrittenSetSpec } from "./schemas.ts";
import type { Container, FleetSpec, GameServerSetSpec, Metadata, TemplateSpec } from "./specs.ts";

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
