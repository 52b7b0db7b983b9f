// Settings of the places where pods run: this machine, and Kubernetes.
import { z } from "zod";
import { integer, map, port, text, value } from "../define.ts";

// YAML reads the 7777 of `[./server, --port, 7777]` as a number.
const word = z.union([z.string(), z.number(), z.boolean()]).transform(String);
const command = z.union([z.string().trim().min(1), z.array(word).min(1)], "give a command, as words or as a list");

export const local = {
  "local.directory": text(".matchyard/runtime", "Where the local runtime keeps its nodes, pods and their output."),
  "local.nodes": integer(2, 1, 250, "How many nodes the local runtime has."),
  "local.images": map<string | string[]>(command, {}, "For each image, the command to run: a list, or plain words."),
  "local.driver": value(
    z.enum(["auto", "process", "docker"]),
    "auto",
    "How games run. `auto` takes a process if the command is on this machine, and otherwise the image in Docker.",
  ),
  "local.nodeImage": text("node:26-slim", "An image with `node` and `sh`, on which sidecars run in Docker."),
  "local.publishAddress": {
    ...text("127.0.0.1", "The address of this machine on which the ports of games in Docker are published."),
    schema: z.union([z.ipv4(), z.ipv6()], "give an IP address, such as 0.0.0.0"),
  },
  "local.startsAtOnce": integer(0, 0, 1_000, "How many pods may be starting at one time. 0 is one for each core."),
  "local.keptPods": integer(50, 0, 10_000, "How many deleted pods keep their output."),
};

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
    "The namespace of an Agones to [take over](../how-to/takeover.md) from, once it has stopped. Empty: none.",
  ),
  "kube.sdkServiceAccount": text("agones-sdk", "The service account of game pods whose template names none."),
};

export const admission = {
  "admission.host": text("127.0.0.1", "Where the admission webhook listens."),
  "admission.port": port(8443, "The admission webhook's HTTPS port."),
  "admission.tlsDirectory": text("", "A folder with the webhook's `tls.crt` and `tls.key`. Empty: no webhook."),
};
