// Faults that Agones lets pass and that do no harm. The object is taken, and its author is told.
import type { Manifest } from "./check-manifest.ts";
import type { Cause } from "./metadata.ts";
import { MAX_CAUSES } from "./structure.ts";
import { autoscalerWarnings } from "./validate-autoscaler.ts";
import { checkContainerNames } from "./validate-pod.ts";

function causesOf(manifest: Manifest): Iterable<Cause> {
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

export const warningsAbout = (manifest: Manifest): Cause[] => [...causesOf(manifest)].slice(0, MAX_CAUSES);
