// A template with everything taken out that does not change the servers made from it.

import { mapValues, own, sameValue } from "../support/records.ts";
import { withDefaults } from "./defaults.ts";
import { amountOf, type Quantities } from "./quantities.ts";
import type { GameServerTemplate } from "./specs.ts";

type Fields = Record<string, unknown>;

/** Where an empty map says nothing. Elsewhere it may: `emptyDir: {}` is a volume. */
const OPTIONAL_MAPS = new Set([
  "metadata",
  "labels",
  "annotations",
  "counters",
  "lists",
  "resources",
  "requests",
  "limits",
  "nodeSelector",
  "securityContext",
  "affinity",
]);

const POD_DEFAULTS: Fields = {
  restartPolicy: "Never",
  dnsPolicy: "ClusterFirst",
  schedulerName: "default-scheduler",
  terminationGracePeriodSeconds: 30,
  enableServiceLinks: true,
  hostNetwork: false,
};

function withoutEmpty(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutEmpty);
  if (typeof value !== "object" || value === null) return value;
  return mapValues(value as Fields, (field, name) => {
    const kept = withoutEmpty(field) ?? undefined;
    if (typeof kept !== "object") return kept;
    const isEmpty = Object.values(kept as object).every((item) => item === undefined);
    return isEmpty && (Array.isArray(kept) || OPTIONAL_MAPS.has(name)) ? undefined : kept;
  });
}

const without = (fields: Fields, defaults: Fields): Fields =>
  mapValues(fields, (value, name) => (own(defaults, name) === value ? undefined : value));

function containerMeaning(container: Fields): Fields {
  const isPinned = /@|:(?!latest$)[^/]+$/.test(String(container.image));
  const {
    requests = {},
    limits = {},
    ...others
  } = (container.resources ?? {}) as Record<string, Quantities | undefined>;
  const defaults = {
    imagePullPolicy: isPinned ? "IfNotPresent" : "Always",
    terminationMessagePath: "/dev/termination-log",
    terminationMessagePolicy: "File",
  };
  return {
    ...without(container, defaults),
    env: (container.env as Fields[] | undefined)?.map((variable) => without(variable, { value: "" })),
    ports: (container.ports as Fields[] | undefined)?.map((port) => without(port, { protocol: "TCP" })),
    // A request that is left out takes its limit.
    resources: {
      ...others,
      requests: mapValues({ ...limits, ...requests }, amountOf),
      limits: mapValues(limits, amountOf),
    },
  };
}

const meanings = new WeakMap<GameServerTemplate, unknown>();

function meaningOf(template: GameServerTemplate): unknown {
  if (!meanings.has(template)) {
    // A server's scheduling is always its set's.
    const spec = withDefaults({ ...template.spec, scheduling: undefined });
    const { containers, initContainers, ...pod } = spec.template.spec;
    const podSpec = {
      ...without(pod, POD_DEFAULTS),
      containers: containers.map(containerMeaning),
      initContainers: initContainers?.map(containerMeaning),
    };
    meanings.set(
      template,
      withoutEmpty({ metadata: template.metadata, spec: { ...spec, template: { ...spec.template, spec: podSpec } } }),
    );
  }
  return meanings.get(template);
}

export const areEquivalentTemplates = (a: GameServerTemplate, b: GameServerTemplate): boolean =>
  sameValue(meaningOf(a), meaningOf(b));
