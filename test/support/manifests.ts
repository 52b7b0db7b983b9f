// Small valid manifests, as users write them.
import { readManifests } from "../../shared/agones/manifest.ts";
import { stringifyJson } from "../../shared/support/json.ts";
import { templateSpec } from "./world.ts";

const resource = (kind, spec, metadata) => ({
  apiVersion: "agones.dev/v1",
  kind,
  metadata: { name: "arena", ...metadata },
  spec,
});

export const serverManifest = (spec = {}, metadata = {}) => resource("GameServer", templateSpec(spec), metadata);

export const fleetManifest = (spec = {}, metadata = {}) =>
  resource("Fleet", { replicas: 2, template: { spec: templateSpec() }, ...spec }, metadata);

export const setManifest = (spec = {}, metadata = {}) => ({ ...fleetManifest(spec, metadata), kind: "GameServerSet" });

/** Reads the objects as the documents of one file. */
export const readObjects = (objects, namespace = undefined) =>
  readManifests(Buffer.from(objects.map((object) => stringifyJson(object)).join("\n")), {
    fileName: "f.yaml",
    namespace,
  });

export const autoscalerManifest = (policy, metadata = {}, spec = {}) => ({
  ...resource("FleetAutoscaler", { fleetName: "arena", policy, ...spec }, { name: "scaler", ...metadata }),
  apiVersion: "autoscaling.agones.dev/v1",
});
