/** Names an entity: `gs/NAMESPACE/NAME`, `node/NAME`, `policy/NAME` and so on. */
export type EntityKey = string;

export const serverKey = (namespace: string, name: string): EntityKey => `gs/${namespace}/${name}`;
export const setKey = (namespace: string, name: string): EntityKey => `gss/${namespace}/${name}`;
export const fleetKey = (namespace: string, name: string): EntityKey => `fleet/${namespace}/${name}`;
export const autoscalerKey = (namespace: string, name: string): EntityKey => `fas/${namespace}/${name}`;
export const allocationPolicyKey = (namespace: string, name: string): EntityKey => `gsap/${namespace}/${name}`;
/** The entity of an idempotency key. A caller chooses the text, so it is escaped to stay one part of the key. */
export const allocationKey = (namespace: string, text: string): EntityKey =>
  `key/${namespace}/${encodeURIComponent(text)}`;
export const nodeKey = (name: string): EntityKey => `node/${name}`;
export const policyKey = (name: string): EntityKey => `policy/${name}`;
/**
 * This key has a version but no entity. Port assignments change it, so that two writers cannot both take the same free
 * number.
 */
export const portRangeKey = (range: string): EntityKey => `ports/${range}`;
export const BRAKE_KEY: EntityKey = "brake/migration";
export const HORIZON_KEY: EntityKey = "log/horizon";

/** The fold asks several times for each event, and most events are about servers, whose kind needs no new string. */
export const kindOf = (key: EntityKey): string => (key.startsWith("gs/") ? "gs" : key.slice(0, key.indexOf("/")));
export const nameOf = (key: EntityKey): string => key.slice(key.lastIndexOf("/") + 1);

/** The empty string for an entity that has no namespace. */
export function namespaceOf(key: EntityKey): string {
  const parts = key.split("/");
  return parts.length > 2 ? (parts[1] ?? "") : "";
}
