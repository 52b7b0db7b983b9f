// Webhooks and Wasm modules for autoscalers to ask.
import { once } from "node:events";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import wabt from "wabt";

export const scaleTo = (replicas) => JSON.stringify({ response: { scale: true, replicas } });

/** Each route is a body, or a function of the response. `calls` holds every request. */
export async function serveRoutes(routes, tls = undefined) {
  const calls = [];
  const handle = async (request, response) => {
    const { method, url, headers } = request;
    const path = url.split("?")[0];
    calls.push({ method, path, headers, body: await text(request) });
    if (typeof routes[path] === "function") routes[path](response);
    else response.writeHead(path in routes ? 200 : 404).end(routes[path]);
  };
  const server = (tls ? createTlsServer(tls, handle) : createServer(handle)).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const callsTo = (path) => calls.filter((call) => call.path === path);
  return { url: `${tls ? "https" : "http"}://127.0.0.1:${server.address().port}`, calls, callsTo };
}

const PLUGIN = `(module
  (import "extism:host/env" "alloc" (func $alloc (param i64) (result i64)))
  (import "extism:host/env" "length" (func $length (param i64) (result i64)))
  (import "extism:host/env" "store_u8" (func $store (param i64 i32)))
  (import "extism:host/env" "input_offset" (func $input (result i64)))
  (import "extism:host/env" "output_set" (func $output (param i64 i64)))
  (import "extism:host/env" "error_set" (func $error (param i64)))
  (import "extism:host/env" "config_get" (func $config (param i64) (result i64)))
  (import "extism:host/env" "var_get" (func $get (param i64) (result i64)))
  (import "extism:host/env" "var_set" (func $set (param i64 i64)))
  (import "wasi_snapshot_preview1" "fd_prestat_get" (func $folder (param i32 i32) (result i32)))
  (memory (export "memory") 1)
  (func $key (result i64) (local $at i64)
    (call $store (local.tee $at (call $alloc (i64.const 1))) (i32.const 114))
    (local.get $at))
  (func $reply (param $at i64) (call $output (local.get $at) (call $length (local.get $at))))
  (func $scale (export "scale") (result i32) (call $reply (call $config (call $key))) (i32.const 7))
  (func (export "echo") (call $reply (call $input)))
  (func (export "first")
    (if (i64.eqz (call $get (call $key))) (then (call $set (call $key) (call $input))))
    (call $reply (call $get (call $key))))
  (func (export "folderless") (if (call $folder (i32.const 3) (i32.const 0)) (then (drop (call $scale)))))
  (func (export "complain") (call $error (call $input)))
  (func (export "trap") unreachable)
  (func (export "spin") (loop $again (br $again)))
  (func (export "grow") (if (i32.lt_s (memory.grow (i32.const 1000)) (i32.const 0)) (then unreachable)))
  (func (export "hoard") (local $at i64) (local $page i64)
    (loop $blocks
      (local.set $at (call $alloc (i64.const 0x1000000)))
      (local.set $page (i64.const 0))
      (loop $pages
        (call $store (i64.add (local.get $at) (local.get $page)) (i32.const 1))
        (br_if $pages (i64.lt_u (local.tee $page (i64.add (local.get $page) (i64.const 4096))) (i64.const 0x1000000))))
      (br_if $blocks (i64.lt_u (i64.shr_u (local.get $at) (i64.const 48)) (i64.const 40))))
    (loop $again (br $again))))`;

/** An Extism plugin. Its function `scale` replies with the config value `r`. */
export const plugin = async () => Buffer.from((await wabt()).parseWat("plugin.wat", PLUGIN).toBinary({}).buffer);
