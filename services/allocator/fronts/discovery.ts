// The Kubernetes objects of the GameServerAllocation resource: its discovery document, its errors and its request.
import { checkAllocation, type GameServerAllocation } from "../../../shared/agones/allocation.ts";
import { allocationSchema } from "../../../shared/agones/allocation-spec.ts";
import { type Cause, describeCause, invalidObject } from "../../../shared/agones/metadata.ts";
import { checkStructure, MAX_CAUSES } from "../../../shared/agones/structure.ts";

const GROUP = "allocation.agones.dev";
const KIND = "GameServerAllocation";
export const API_VERSION = `${GROUP}/v1`;

export const DISCOVERY = {
  kind: "APIResourceList",
  apiVersion: "v1",
  groupVersion: API_VERSION,
  resources: [
    {
      name: "gameserverallocations",
      singularName: "gameserverallocation",
      namespaced: true,
      kind: KIND,
      verbs: ["create"],
      shortNames: ["gsa"],
    },
  ],
};

export const failureStatus = (code: number, reason: string, message: string) => ({
  kind: "Status",
  apiVersion: "v1",
  metadata: {},
  status: "Failure",
  message,
  reason,
  code,
});

export const invalidStatus = (causes: Cause[], name = "") => ({
  ...failureStatus(422, "Invalid", ""),
  ...invalidObject({ group: GROUP, kind: KIND, name }, causes),
});

type PostedAllocation =
  | { ok: false; causes: Cause[] }
  /** `deprecated` holds the selectors that were folded into `spec.selectors`, for the reply to echo. */
  | { ok: true; allocation: GameServerAllocation; deprecated: object; warnings: string[] };

/** Unlike in a file, an unknown field is only warned of, and the URL's `namespace` wins over the object's. */
export function readPosted(object: Record<string, unknown>, namespace: string): PostedAllocation {
  const { causes, value } = checkStructure(allocationSchema, {
    ...object,
    apiVersion: object.apiVersion || API_VERSION,
    kind: object.kind || KIND,
  });
  const faults = causes.filter(({ type }) => type !== "UnknownField");
  if (faults.length > 0) return { ok: false, causes: faults };
  // Causes are cut off at a limit, and a fault beyond it would have been dropped along with the unknown fields.
  if (!value || causes.length >= MAX_CAUSES) return { ok: false, causes };
  const checked = checkAllocation({ ...value, metadata: { ...value.metadata, namespace } });
  if (!checked.ok) return checked;
  const { required, preferred } = value.spec ?? {};
  return { ...checked, deprecated: { required, preferred }, warnings: causes.map(describeCause) };
}
