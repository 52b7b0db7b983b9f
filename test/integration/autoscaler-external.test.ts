import { createHash } from "node:crypto";
import { expect, onTestFinished, test } from "vitest";
// A module's process runs compiled code.
import { ExternalPolicyClient } from "../../dist/services/autoscaler/external/client.js";
import { DEFAULT_SETTINGS } from "../../shared/settings/settings.ts";
import { authority } from "../support/certificates.ts";
import { plugin, scaleTo, serveRoutes } from "../support/policies.ts";
import { silentLogger } from "../support/services.ts";

function clientWith(settings = {}) {
  const client = new ExternalPolicyClient({ settings: { ...DEFAULT_SETTINGS, ...settings }, logger: silentLogger });
  onTestFinished(() => client.close());
  return {
    hook: (url, caBundle = undefined) =>
      client.ask({ entry: 0, policy: { type: "Webhook", webhook: { url, caBundle } } }, "{}"),
    wasm: (entry, url, wasm, input = "{}") =>
      client.ask(
        { entry, policy: { type: "Wasm", wasm: { from: { url: { url } }, function: "scale", ...wasm } } },
        input,
      ),
  };
}

const failure = (cause) => ({ error: expect.stringContaining(cause) });
const redirect = (code, location) => (response) => response.writeHead(code, { location }).end();

test("a webhook is posted to, through redirects, within limits", async () => {
  const { url, callsTo } = await serveRoutes({
    "/ok": scaleTo(3),
    "/kept": redirect(307, "/ok"),
    "/moved": redirect(302, "/ok"),
    "/round": redirect(308, "/round"),
    "/created": (response) => response.writeHead(201).end(scaleTo(3)),
    "/large": scaleTo(3).padEnd(2 ** 20 + 1),
    "/stalled": (response) => response.write("{"),
  });
  const { hook } = clientWith();
  for (const path of ["/ok", "/kept", "/moved"]) expect(await hook(url + path)).toEqual({ replicas: 3 });
  const post = { method: "POST", body: "{}", headers: { "content-type": "application/json" } };
  expect(callsTo("/ok")).toMatchObject([post, post, { method: "GET", body: "" }]);
  expect(await hook(`${url}/round`)).toEqual(failure("redirected more than 10"));
  expect(await hook(`${url}/created`)).toEqual(failure("bad status code 201"));
  expect(await hook(`${url}/large`)).toEqual(failure("larger than 1 MiB"));
  expect(await clientWith({ "autoscaler.requestSeconds": 0.2 }).hook(`${url}/stalled`)).toEqual(
    failure("within 0.2 s"),
  );
});

test("the body has a length, only real redirects are followed, and no error holds a part of the URL", async () => {
  const { url, calls } = await serveRoutes({
    "/ok": scaleTo(3),
    "/choices": redirect(300, "/ok"),
    "/nowhere": (response) => response.writeHead(302).end(),
    "/malformed": redirect(302, "http://[secret"),
    "/other-scheme": redirect(302, "secret:thing"),
    "/reset": (response) => response.destroy(),
  });
  const { hook } = clientWith();
  expect(await hook(`${url}/ok`)).toEqual({ replicas: 3 });
  expect(calls[0].headers["content-length"]).toBe("2");
  expect(await hook(`${url}/choices`)).toEqual({ error: "bad status code 300 from the server" });
  expect(await hook(`${url}/nowhere`)).toEqual({ error: "bad status code 302 from the server" });
  for (const path of ["/malformed", "/other-scheme", "/reset"]) {
    const { error } = await hook(`${url}${path}?token=secret`);
    expect(error).toMatch(/^the request failed \([A-Z_]+\)$/);
  }
});

test("a user and password in the URL are sent to that server, and to no other", async () => {
  const other = await serveRoutes({ "/ok": scaleTo(4) });
  const own = await serveRoutes({
    "/ok": scaleTo(3),
    "/here": redirect(307, "/ok"),
    "/away": redirect(307, `${other.url}/ok`),
  });
  const { hook } = clientWith();
  const url = own.url.replace("//", "//user:p%40ss@");
  expect(await hook(`${url}/here`)).toEqual({ replicas: 3 });
  expect(await hook(`${url}/away`)).toEqual({ replicas: 4 });
  expect(own.calls.map(({ headers }) => headers.authorization)).toEqual(Array(3).fill(`Basic ${btoa("user:p@ss")}`));
  expect(other.calls.map(({ headers }) => headers.authorization)).toEqual([undefined]);
});

test("a redirect from HTTP to HTTPS keeps the caBundle, and the time limit covers the redirected request", async () => {
  const ca = await authority();
  const secure = await serveRoutes({ "/ok": scaleTo(2), "/silent": () => {} }, await ca.issue());
  const { url } = await serveRoutes({
    "/ok": redirect(308, `${secure.url}/ok`),
    "/silent": redirect(308, `${secure.url}/silent`),
  });
  expect(await clientWith().hook(`${url}/ok`, btoa(ca.cert))).toEqual({ replicas: 2 });
  const hasty = clientWith({ "autoscaler.requestSeconds": 0.2 });
  expect(await hasty.hook(`${url}/silent`, btoa(ca.cert))).toEqual(failure("within 0.2 s"));
});

test("each call trusts its own caBundle alone", async () => {
  const [ours, other] = await Promise.all([authority(), authority("other")]);
  const { url } = await serveRoutes({ "/": scaleTo(2) }, await ours.issue());
  const { hook } = clientWith();
  expect(await hook(url, btoa(ours.cert))).toEqual({ replicas: 2 });
  for (const bundle of [btoa(other.cert), undefined]) expect(await hook(url, bundle)).toEqual(failure("UNABLE_TO"));
});

test("a caBundle may hold an intermediate, or the server's own certificate, without the root", async () => {
  const intermediate = await authority("intermediate", { ca: await authority() });
  const leaf = await intermediate.issue();
  const { url } = await serveRoutes({ "/": scaleTo(2) }, leaf);
  const { hook } = clientWith();
  for (const { cert } of [intermediate, leaf]) expect(await hook(url, btoa(cert))).toEqual({ replicas: 2 });
  expect(await hook(url, btoa((await intermediate.issue("other")).cert))).toEqual(failure("UNABLE_TO"));
});

test("each entry has its own module, fetched once, which keeps its variables and has no folder", async () => {
  const bytes = await plugin();
  const { url, calls } = await serveRoutes({ "/": bytes });
  const { wasm } = clientWith({ "autoscaler.wasmSeconds": 60 });
  const hash = createHash("sha256").update(bytes).digest("hex").toUpperCase();
  expect(await wasm(0, url, { hash, config: { r: scaleTo(4) } })).toEqual({ replicas: 4 });
  expect(await wasm(1, url, { function: "folderless", config: { r: scaleTo(5) } })).toEqual({ replicas: 5 });
  for (const size of [6, 7, 8])
    expect(await wasm(2, url, { function: "first" }, scaleTo(size))).toEqual({ replicas: 6 });
  expect(calls.map(({ method }) => method)).toEqual(["GET", "GET", "GET"]);
  expect(await wasm(3, url, { hash: "0".repeat(64) })).toEqual(failure("SHA-256"));
});

test("a module that is broken, loops or hoards is an error, and a failed load is tried again", async () => {
  const routes = { "/": await plugin(), "/later": "<html>" };
  const { url } = await serveRoutes(routes);
  const { wasm } = clientWith({ "autoscaler.wasmSeconds": 60, "autoscaler.wasmMegabytes": 16 });
  const causes = {
    absent: "not export",
    complain: "reported an error",
    trap: "trapped",
    grow: "trapped",
    hoard: "more than 16 MiB",
  };
  for (const [entry, [name, cause]] of Object.entries(causes).entries())
    expect(await wasm(entry, url, { function: name }), name).toEqual(failure(cause));
  const echo = () => wasm(9, `${url}/later`, { function: "echo" }, scaleTo(1));
  expect(await echo()).toEqual(failure("no Extism plugin"));
  routes["/later"] = routes["/"];
  expect(await echo()).toEqual({ replicas: 1 });
  const hasty = clientWith({ "autoscaler.wasmSeconds": 0.3 });
  expect(await hasty.wasm(0, url, { function: "spin" })).toEqual(failure("stopped after 0.3 s"));
});
