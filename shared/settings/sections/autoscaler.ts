import { z } from "zod";
import { integer, value } from "../define.ts";

const seconds = z.number().positive().max(3600);

export const autoscaler = {
  "autoscaler.requestSeconds": value(seconds, 15, "The time for a webhook's call, or for fetching a Wasm module."),
  "autoscaler.wasmSeconds": value(seconds, 5, "The time for one call of a Wasm module, after which it is stopped."),
  "autoscaler.wasmMegabytes": integer(128, 1, 4096, "The memory that one Wasm module may use, in MiB."),
  "autoscaler.maxAnswer": integer(100_000, 1, 2 ** 31 - 1, "The most replicas that a webhook or module may ask for."),
};
