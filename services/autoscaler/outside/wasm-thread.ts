// Runs one Extism plugin, with WASI but no host, path, environment or output.
import { parentPort } from "node:worker_threads";
import { type CallContext, createPlugin, type Plugin } from "@extism/extism";
import { messageOf } from "../../../shared/support/errors.ts";
import type { Order, Report } from "./wasm-messages.ts";
import { MAX_REPLY_BYTES } from "./wire.ts";

const NO_LOGGING = 2 ** 31 - 1;

let plugin: Plugin | undefined;
let report: Report = {};
const variables = new Map<string, Uint8Array>();

const textAt = (context: CallContext, address: bigint): string => context.read(address)?.string() ?? "";
const stored = (context: CallContext, value: string | Uint8Array | undefined): bigint =>
  value?.length ? context.store(value.slice()) : 0n;

/**
 * Parts of Extism's own interface. The SDK keeps variables in the memory of a call, which could then never be freed;
 * it ignores an output's length, and it lacks what newer plugin kits import.
 */
const kernel = (config: Map<string, string>) => ({
  config_get: (context: CallContext, key: bigint) => stored(context, config.get(textAt(context, key))),
  var_get: (context: CallContext, key: bigint) => stored(context, variables.get(textAt(context, key))),
  var_set(context: CallContext, key: bigint, value: bigint) {
    const bytes = value === 0n ? undefined : context.read(value)?.bytes();
    if (bytes) variables.set(textAt(context, key), bytes.slice());
    else variables.delete(textAt(context, key));
  },
  output_set(context: CallContext, address: bigint, length: bigint) {
    if (length > MAX_REPLY_BYTES) report.error = `the reply is larger than ${MAX_REPLY_BYTES / 2 ** 20} MiB`;
    else report.output = new TextDecoder().decode(context.read(address)?.bytes().subarray(0, Number(length)));
  },
  error_set(context: CallContext, address: bigint) {
    report.error = address === 0n ? undefined : "the module reported an error";
    report.detail = textAt(context, address).slice(0, 1000);
  },
  get_log_level: () => NO_LOGGING,
  log_trace() {},
  http_headers: () => 0n,
  http_request() {
    throw new Error("a module may make no HTTP request");
  },
});

async function obey(order: Order): Promise<Report> {
  report = {};
  if ("load" in order) {
    const functions = { "extism:host/env": kernel(new Map(Object.entries(order.config))) };
    plugin = await createPlugin(
      { wasm: [{ data: order.load }] },
      { useWasi: true, enableWasiOutput: false, functions },
    );
    return {};
  }
  if (!plugin || !(await plugin.functionExists(order.call)))
    return { error: "the module does not export the function" };
  await plugin.call(order.call, order.input);
  await plugin.reset();
  return report;
}

parentPort?.on("message", async (order: Order) => {
  const error = "load" in order ? "the module is no Extism plugin, or needs too much memory" : "the module trapped";
  const failed = (cause: unknown): Report => ({ error, detail: messageOf(cause), isSpent: true });
  parentPort?.postMessage(await obey(order).catch(failed));
});
