// Writes the chart's CRDs from the schemas that check manifests locally.
import { mkdirSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { stringify } from "yaml";
import type { z } from "zod";
import { RESOURCE_SCHEMAS } from "../../shared/agones/manifest-schemas.ts";
import { STATUS_SCHEMAS } from "../../shared/agones/status-schemas.ts";
import { VIEW_KINDS } from "../../shared/domain/view-kinds.ts";
import { structuralSchemaOf } from "./structural-schema.ts";

/** What differs between the CRDs. */
interface CrdDefinition {
  names: { kind: string; singular: string; plural: string; short: string[] };
  resource: z.ZodObject<{ apiVersion: z.ZodLiteral<string>; spec: z.ZodType }>;
  status?: z.ZodType;
  /** The columns of `kubectl get`, each as its name, type and JSON path. */
  columns: [string, string, string][];
  subresources?: object;
  /** The JSON paths that a field selector may use. */
  selectable?: string[];
}

const scaleSubresource = (field: string) => ({
  specReplicasPath: `.spec.${field}`,
  statusReplicasPath: `.status.${field}`,
});

const SERVER: Omit<CrdDefinition, "names" | "resource"> = {
  columns: [
    ["State", "string", ".status.state"],
    ["Address", "string", ".status.address"],
    ["Port", "string", ".status.ports[0].port"],
    ["Node", "string", ".status.nodeName"],
  ],
  // There is no status subresource, because clients set state, counters and lists with an ordinary update.
  subresources: { scale: scaleSubresource("immutableReplicas") },
  selectable: [".status.state", ".status.nodeName"],
};

/** A fleet and a set have these in common. */
const REPLICATED: Omit<CrdDefinition, "names" | "resource"> = {
  columns: [
    ["Scheduling", "string", ".spec.scheduling"],
    ["Desired", "integer", ".spec.replicas"],
    ["Current", "integer", ".status.replicas"],
    ["Allocated", "integer", ".status.allocatedReplicas"],
    ["Ready", "integer", ".status.readyReplicas"],
  ],
  subresources: { status: {}, scale: { ...scaleSubresource("replicas"), labelSelectorPath: ".status.labelSelector" } },
};

const DEFINITIONS: CrdDefinition[] = [
  { ...SERVER, names: VIEW_KINDS.gs, resource: RESOURCE_SCHEMAS.GameServer, status: STATUS_SCHEMAS.GameServer },
  {
    ...REPLICATED,
    names: VIEW_KINDS.gss,
    resource: RESOURCE_SCHEMAS.GameServerSet,
    status: STATUS_SCHEMAS.GameServerSet,
  },
  {
    ...REPLICATED,
    columns: REPLICATED.columns.with(1, ["Desired", "integer", ".status.desiredReplicas"]),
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

function crdOf({ names, resource, status, columns, subresources, selectable }: CrdDefinition) {
  const { kind, singular, plural, short } = names;
  const [group, version] = resource.shape.apiVersion.value.split("/");
  const properties = {
    spec: structuralSchemaOf(resource.shape.spec, "spec"),
    status: status && structuralSchemaOf(status, "status"),
  };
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

/** The text of each file, by its name. The files are YAML 1.1, which is what Kubernetes reads. */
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
