import { integer, text } from "../define.ts";

export const kube = {
  "kube.config": text("", "A kubeconfig file. Empty: `KUBECONFIG`, or else the pod's own service account."),
  "kube.writesPerSecond": integer(200, 1, 100_000, "The most writes that a service sends to the API server."),
};
