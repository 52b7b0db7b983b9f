// Settings of the services that run game servers: their ports, their SDK calls, and autoscaling.
import { z } from "zod";
import { flag, integer, map, port, secret, text, value } from "../define.ts";

const hostPort = z.int().min(1).max(65_535);

export const lifecycle = {
  "gameservers.minPort": integer(7000, 1, 65_535, "The lowest host port of the range `default`."),
  "gameservers.maxPort": integer(8000, 1, 65_535, "The highest."),
  "gameservers.additionalPortRanges": map(z.tuple([hostPort, hostPort]), {}, "Named ranges, each `[min, max]`."),
  "gameservers.maxListItems": integer(1000, 1000, 50_000, "The largest capacity and length of a list in a manifest."),
  "gameservers.logOutput": flag(true, "Whether a crashed game's last output goes into the log. It can hold secrets."),
  "devServers.autoReady": flag(false, "Whether a dev server without `agones.dev/auto-ready` goes to Ready by itself."),
};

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

const seconds = z.number().positive().max(3600);

export const autoscaler = {
  "autoscaler.requestSeconds": value(seconds, 15, "The time for a webhook's call, or for fetching a Wasm module."),
  "autoscaler.wasmSeconds": value(seconds, 5, "The time for one call of a Wasm module, after which it is stopped."),
  "autoscaler.wasmMegabytes": integer(128, 1, 4096, "The memory that one Wasm module may use, in MiB."),
  "autoscaler.maxAnswer": integer(100_000, 1, 2 ** 31 - 1, "The most replicas that a webhook or module may ask for."),
};
