import { z } from "zod";
import { integer, map, text, value } from "../define.ts";

// YAML reads the 1 of `cpu: 1` as a number.
const quantities = z.record(z.string(), z.union([z.string(), z.number()]).transform(String));

export const kube = {
  "kube.config": text("", "A kubeconfig file. Empty: `KUBECONFIG`, or else the pod's own service account."),
  "kube.writesPerSecond": integer(200, 1, 100_000, "The most writes that a service sends to the API server."),
  "kube.sidecarImage": text("", "The Matchyard image, from which each game pod runs its sidecar."),
  "kube.sidecarPullPolicy": value(
    z.enum(["IfNotPresent", "Always", "Never"]),
    "IfNotPresent",
    "When a node pulls the sidecar's image.",
  ),
  "kube.sidecarResources": map(
    quantities,
    { requests: { cpu: "30m" } },
    "The sidecar's `requests` and `limits`, as in a container's `resources`.",
  ),
  "kube.takeOverFrom": text(
    "",
    "The namespace of an Agones to [take over](takeover.md) from, once it has stopped. Empty: none.",
  ),
  "kube.sdkServiceAccount": text("agones-sdk", "The service account of game pods whose template names none."),
};
