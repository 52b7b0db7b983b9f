import type { Manifest } from "./check-manifest.ts";
import type { Cause } from "./metadata.ts";
import { MAX_CAUSES } from "./structure.ts";
import { autoscalerWarnings } from "./validate-autoscaler.ts";
import { checkContainerNames } from "./validate-pod.ts";

function findWarnings(manifest: Manifest): Iterable<Cause> {
  switch (manifest.kind) {
    case "GameServer":
      return checkContainerNames(manifest.spec.template, "spec.template");
    case "GameServerSet":
    case "Fleet":
      return checkContainerNames(manifest.spec.template.spec.template, "spec.template.spec.template");
    case "FleetAutoscaler":
      return autoscalerWarnings(manifest.spec);
    case "GameServerAllocationPolicy":
      return [];
  }
}

/** Faults that Agones lets pass. The object is accepted, and its author is told of them. */
export const warningsAbout = (manifest: Manifest): Cause[] => [...findWarnings(manifest)].slice(0, MAX_CAUSES);
