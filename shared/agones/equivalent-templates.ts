// Whether two templates make the same servers. Both are normalized first: empty values and defaults are taken out.

import { getOwn, mapValues, sameValue } from "../support/records.ts";
import { withDefaults } from "./defaults.ts";
import { type Quantities, quantityValue } from "./field-schemas.ts";
import type { GameServerTemplate } from "./specs.ts";

type Fields = Record<string, unknown>;

/** The fields in which an empty map means nothing. Elsewhere it can mean something: `emptyDir: {}` is a volume. */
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

const withoutDefaults = (fields: Fields, defaults: Fields): Fields =>
  mapValues(fields, (value, name) => (getOwn(defaults, name) === value ? undefined : value));

function normalizeContainer(container: Fields): Fields {
  const isImagePinned = /@|:(?!latest$)[^/]+$/.test(String(container.image));
  const {
    requests = {},
    limits = {},
    ...others
  } = (container.resources ?? {}) as Record<string, Quantities | undefined>;
  const defaults = {
    imagePullPolicy: isImagePinned ? "IfNotPresent" : "Always",
    terminationMessagePath: "/dev/termination-log",
    terminationMessagePolicy: "File",
  };
  return {
    ...withoutDefaults(container, defaults),
    env: (container.env as Fields[] | undefined)?.map((variable) => withoutDefaults(variable, { value: "" })),
    ports: (container.ports as Fields[] | undefined)?.map((port) => withoutDefaults(port, { protocol: "TCP" })),
    // A request that is left out takes its limit.
    resources: {
      ...others,
      requests: mapValues({ ...limits, ...requests }, quantityValue),
      limits: mapValues(limits, quantityValue),
    },
  };
}

function normalizeTemplate(template: GameServerTemplate): unknown {
  // A server's scheduling is always its set's.
  const spec = withDefaults({ ...template.spec, scheduling: undefined });
  const { containers, initContainers, ...pod } = spec.template.spec;
  const podSpec = {
    ...withoutDefaults(pod, POD_DEFAULTS),
    containers: containers.map(normalizeContainer),
    initContainers: initContainers?.map(normalizeContainer),
  };
  const podTemplate = { ...spec.template, spec: podSpec };
  return withoutEmpty({ metadata: template.metadata, spec: { ...spec, template: podTemplate } });
}

const normalizedTemplates = new WeakMap<GameServerTemplate, unknown>();

function normalized(template: GameServerTemplate): unknown {
  if (!normalizedTemplates.has(template)) normalizedTemplates.set(template, normalizeTemplate(template));
  return normalizedTemplates.get(template);
}

export const areEquivalentTemplates = (a: GameServerTemplate, b: GameServerTemplate): boolean =>
  sameValue(normalized(a), normalized(b));
