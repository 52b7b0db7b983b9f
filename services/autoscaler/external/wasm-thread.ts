// Runs one Extism plugin, with WASI but with no access to the network, files, the environment or standard output.
import { parentPort } from "node:worker_threads";
import { type CallContext, createPlugin, type Plugin } from "@extism/extism";
import { messageOf } from "../../../shared/support/errors.ts";
import { MAX_REPLY_BYTES } from "./protocol.ts";
import type { ModuleRequest, ModuleResponse } from "./wasm.ts";

const NO_LOGGING = 2 ** 31 - 1;

let plugin: Plugin | undefined;
/** The host functions fill this in during a call. */
let response: ModuleResponse = {};
const variables = new Map<string, Uint8Array>();

const textAt = (context: CallContext, address: bigint): string => context.read(address)?.string() ?? "";
const storeValue = (context: CallContext, value: string | Uint8Array | undefined): bigint =>
  value?.length ? context.store(value.slice()) : 0n;

/**
 * Replaces some of Extism's own host functions. Its SDK keeps variables in the memory of a call, which could then never
 * be freed. It also ignores an output's length, and lacks functions that newer plugin kits import.
 */
const hostFunctions = (config: Map<string, string>) => ({
  config_get: (context: CallContext, key: bigint) => storeValue(context, config.get(textAt(context, key))),
  var_get: (context: CallContext, key: bigint) => storeValue(context, variables.get(textAt(context, key))),
  var_set(context: CallContext, key: bigint, value: bigint) {
    const bytes = value === 0n ? undefined : context.read(value)?.bytes();
    if (bytes) variables.set(textAt(context, key), bytes.slice());
    else variables.delete(textAt(context, key));
  },
  output_set(context: CallContext, address: bigint, length: bigint) {
    if (length > MAX_REPLY_BYTES) response.error = `the reply is larger than ${MAX_REPLY_BYTES / 2 ** 20} MiB`;
    else response.output = new TextDecoder().decode(context.read(address)?.bytes().subarray(0, Number(length)));
  },
  error_set(context: CallContext, address: bigint) {
    response.error = address === 0n ? undefined : "the module reported an error";
    response.detail = textAt(context, address).slice(0, 1000);
  },
  get_log_level: () => NO_LOGGING,
  log_trace() {},
  http_headers: () => 0n,
  http_request() {
    throw new Error("a module may make no HTTP request");
  },
});

async function handle(request: ModuleRequest): Promise<ModuleResponse> {
  response = {};
  if ("load" in request) {
    const functions = { "extism:host/env": hostFunctions(new Map(Object.entries(request.config))) };
    plugin = await createPlugin(
      { wasm: [{ data: request.load }] },
      { useWasi: true, enableWasiOutput: false, functions },
    );
    return {};
  }
  if (!plugin || !(await plugin.functionExists(request.call))) {
    return { error: "the module does not export the function" };
  }
  await plugin.call(request.call, request.input);
  await plugin.reset();
  return response;
}

parentPort?.on("message", async (request: ModuleRequest) => {
  const error = "load" in request ? "the module is no Extism plugin, or needs too much memory" : "the module trapped";
  const failed = (cause: unknown): ModuleResponse => ({ error, detail: messageOf(cause), mustRestart: true });
  parentPort?.postMessage(await handle(request).catch(failed));
});
