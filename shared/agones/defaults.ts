// Turns specs as users write them into specs as the log stores them. Spellings that mean the same come out the same,
// because a fleet rolls out whenever its template differs.
import type { GameServerSpec, Health, TemplateSpec } from "./specs.ts";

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
