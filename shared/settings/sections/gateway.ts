import { flag, integer, port, secret, text } from "../define.ts";

export const gateway = {
  "gateway.host": text("127.0.0.1", "Where the sdk-gateway listens."),
  "gateway.port": port(8473, "The sdk-gateway's port."),
  "gateway.url": text("http://127.0.0.1:8473", "Where sidecars find the sdk-gateway."),
  "gateway.secret": secret("Signs the tokens of sidecars outside Kubernetes. `up` makes one if none is given."),
  "gateway.callsPerSecond": integer(
    200,
    1,
    100_000,
    "How many SDK changes a second one server may make, after a burst of as many. The rest wait.",
  ),
  "gateway.bytesPerSecond": integer(
    100_000,
    1_000,
    1_000_000_000,
    "How many bytes a second one server's SDK changes may add to the log. The rest wait.",
  ),
  "gateway.kubernetesTokens": flag(false, "Accepts the service-account tokens of game pods, checked by TokenReview."),
};
