// Writes the chart's CRDs from the schemas that check manifests locally.
import { mkdirSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { stringify } from "yaml";
import type { z } from "zod";
import { RESOURCE_SCHEMAS } from "../../shared/agones/schemas.ts";
import { STATUS_SCHEMAS } from "../../shared/agones/status-schemas.ts";
import { VIEW_KINDS } from "../../shared/domain/view-kinds.ts";
import { openApiOf } from "./open-api.ts";

interface Definition {
  names: { kind: string; singular: string; plural: string; short: string[] };
  resource: z.ZodObject<{ apiVersion: z.ZodLiteral<string>; spec: z.ZodType }>;
  status?: z.ZodType;
  /** Name, type and path. */
  columns: [string, string, string][];
  subresources?: object;
  selectable?: string[];
}

const scale = (field: string) => ({ specReplicasPath: `.spec.${field}`, statusReplicasPath: `.status.${field}` });

const SERVER: Omit<Definition, "names" | "resource"> = {
  columns: [
    ["State", "string", ".status.state"],
    ["Address", "string", ".status.address"],
    ["Port", "string", ".status.ports[0].port"],
    ["Node", "string", ".status.nodeName"],
  ],
  // No status subresource: clients set state, counters and lists with an ordinary update.
  subresources: { scale: scale("immutableReplicas") },
  selectable: [".status.state", ".status.nodeName"],
};

const GROUP: Omit<Definition, "names" | "resource"> = {
  columns: [
    ["Scheduling", "string", ".spec.scheduling"],
    ["Desired", "integer", ".spec.replicas"],
    ["Current", "integer", ".status.replicas"],
    ["Allocated", "integer", ".status.allocatedReplicas"],
    ["Ready", "integer", ".status.readyReplicas"],
  ],
  subresources: { status: {}, scale: { ...scale("replicas"), labelSelectorPath: ".status.labelSelector" } },
};

const DEFINITIONS: Definition[] = [
  { ...SERVER, names: VIEW_KINDS.gs, resource: RESOURCE_SCHEMAS.GameServer, status: STATUS_SCHEMAS.GameServer },
  { ...GROUP, names: VIEW_KINDS.gss, resource: RESOURCE_SCHEMAS.GameServerSet, status: STATUS_SCHEMAS.GameServerSet },
  {
    ...GROUP,
    columns: GROUP.columns.with(1, ["Desired", "integer", ".status.desiredReplicas"]),
    names: VIEW_KINDS.fleet,
    resource: RESOURCE_SCHEMAS.Fleet,
    status: STATUS_SCHEMAS.Fleet,
  },
  {
    columns: [],
    subresources: { status: {} },
    names: VIEW_KINDS.fas,
    resource: RESOURCE_SCHEMAS.FleetAutoscaler,
    status: STATUS_SCHEMAS.FleetAutoscaler,
  },
  { columns: [], names: VIEW_KINDS.gsap, resource: RESOURCE_SCHEMAS.GameServerAllocationPolicy },
];

function crdOf({ names, resource, status, columns, subresources, selectable }: Definition) {
  const { kind, singular, plural, short } = names;
  const [group, version] = resource.shape.apiVersion.value.split("/");
  const properties = { spec: openApiOf(resource.shape.spec, "spec"), status: status && openApiOf(status, "status") };
  const allColumns = [...columns, ["Age", "date", ".metadata.creationTimestamp"]];
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}`, labels: { "app.kubernetes.io/part-of": "matchyard" } },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind, singular, plural, shortNames: short },
      versions: [
        {
          name: version,
          served: true,
          storage: true,
          additionalPrinterColumns: allColumns.map(([name, type, jsonPath]) => ({ name, type, jsonPath })),
          selectableFields: selectable?.map((jsonPath) => ({ jsonPath })),
          subresources,
          schema: { openAPIV3Schema: { type: "object", required: ["spec"], properties } },
        },
      ],
    },
  };
}

const HEADER = "# Generated. To renew: npm run build && node dist/infra/generate/crds.js\n";

/** The text of each file, by name. Kubernetes reads YAML 1.1. */
export const crdFiles = (): Record<string, string> =>
  Object.fromEntries(
    DEFINITIONS.map(crdOf).map((crd) => [
      `${crd.metadata.name}.yaml`,
      HEADER + stringify(crd, { version: "1.1", aliasDuplicateObjects: false }),
    ]),
  );

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const folder = new URL("../../../infra/helm/matchyard/files/crds/", import.meta.url);
  mkdirSync(folder, { recursive: true });
  for (const [name, text] of Object.entries(crdFiles())) writeFileSync(new URL(name, folder), text);
}
