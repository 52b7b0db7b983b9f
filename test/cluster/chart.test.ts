import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { SERVICE_NAMES } from "../../services/tools/launcher/services.ts";
import { variableFor } from "../../shared/settings/settings.ts";
import { authority } from "../support/certificates.ts";
import { temporaryFolder } from "../support/folders.ts";
import {
  apply,
  attempt,
  chartArguments,
  eventually,
  gameServer,
  get,
  helm,
  kubectl,
  kubectlWith,
  list,
  RELEASE,
  SYSTEM,
} from "./support.ts";

async function render(values, ...flags) {
  const sets = values.flatMap((value) => ["--set", value]);
  const text = await helm("template", RELEASE, ...chartArguments(), "-n", SYSTEM, ...sets, ...flags);
  return parseAllDocuments(text).flatMap((document) => document.toJS() ?? []);
}

const ofKind = (objects, kind) => objects.filter((object) => object.kind === kind);
const podsOf = (objects) => ofKind(objects, "Deployment").map(({ spec }) => spec.template.spec);

test("the ping service answers through Agones's Services, and holds no credential", async () => {
  const path = `/api/v1/namespaces/${SYSTEM}/services/agones-ping-http-service:80/proxy/`;
  expect(await kubectl("get", "--raw", path)).toBe("ok");
  const { subsets } = await get("endpoints", "agones-ping-udp-service", "-n", SYSTEM);
  expect(subsets).toMatchObject([{ addresses: [{}, {}], ports: [{ port: 8474, protocol: "UDP" }] }]);
  const { spec } = await get("deployment", "matchyard-ping", "-n", SYSTEM);
  expect(JSON.stringify(spec)).not.toContain("secretKeyRef");
});

test("each account may do its own job and no other", async () => {
  const may = async (account, verb, resource, namespace) => {
    const args = ["auth", "can-i", verb, resource, "-n", namespace, `--as=system:serviceaccount:${account}`];
    return (await attempt("kubectl", args)).stdout.trim();
  };
  const rows = [
    [`${SYSTEM}:matchyard-kube-runtime`, "create", "pods", "games-1", "yes"],
    [`${SYSTEM}:matchyard-kube-runtime`, "create", "pods", SYSTEM, "no"],
    [`${SYSTEM}:matchyard-kube-runtime`, "get", "secrets", "games-1", "no"],
    [`${SYSTEM}:matchyard-kube-resources`, "update", "gameservers", "games-1", "yes"],
    [`${SYSTEM}:matchyard-kube-resources`, "delete", "pods", "games-1", "no"],
    [`${SYSTEM}:matchyard-allocator`, "update", "gameservers", "games-1", "no"],
    [`${SYSTEM}:matchyard-allocator`, "get", "secrets", "games-1", "yes"],
    [`${SYSTEM}:matchyard-allocator`, "get", "secrets", SYSTEM, "no"],
    ["games-1:agones-sdk", "list", "gameservers", "games-1", "no"],
  ];
  expect(await Promise.all(rows.map(async (row) => [...row.slice(0, 4), await may(...row)]))).toEqual(rows);

  const pods = await list("pods", "-n", SYSTEM);
  const withToken = pods.filter(({ spec }) => spec.volumes?.some(({ name }) => name.startsWith("kube-api-access")));
  expect(new Set(withToken.map(({ spec }) => spec.containers[0].name))).toEqual(
    new Set(["allocator", "kube-resources", "kube-runtime", "sdk-gateway"]),
  );
});

test("the release meets the restricted Pod Security Standard", async () => {
  const label = "pod-security.kubernetes.io/enforce=restricted";
  const outcome = await attempt("kubectl", ["label", "--dry-run=server", "namespace", SYSTEM, label]);
  expect(outcome).toMatchObject({ code: 0, stderr: "" });
});

test("with cert-manager, every mounted certificate is issued by it and its CA is injected", async () => {
  const objects = await render(["certificates.certManager.enabled=true", "certificates.allocatorNames={203.0.113.9}"]);
  const certificates = new Map(ofKind(objects, "Certificate").map(({ spec }) => [spec.secretName, spec]));
  const secrets = ofKind(objects, "Secret").map(({ metadata }) => metadata.name);
  expect(secrets.sort()).toEqual(["allocator-client-ca", "matchyard-api", "matchyard-nats", "matchyard-sdk-gateway"]);
  const mounted = podsOf(objects).flatMap(({ volumes = [] }) =>
    volumes.flatMap(({ projected }) => projected?.sources ?? []),
  );
  expect([...secrets, ...certificates.keys()]).toEqual(
    expect.arrayContaining(mounted.flatMap(({ secret }) => secret?.name ?? [])),
  );
  const issuers = ofKind(objects, "Issuer").map(({ metadata }) => metadata.name);
  for (const { issuerRef } of certificates.values()) expect(issuers).toContain(issuerRef.name);
  expect(certificates.get("allocator-tls").ipAddresses).toEqual(["203.0.113.9"]);

  const callers = objects.filter(({ kind }) => /WebhookConfiguration|APIService/.test(kind));
  expect(callers).toHaveLength(3);
  for (const { metadata, spec, webhooks } of callers) {
    const { service, caBundle } = spec ?? webhooks[0].clientConfig;
    const source = metadata.annotations["cert-manager.io/inject-ca-from"].replace(`${SYSTEM}/`, "");
    expect(certificates.get(source).dnsNames).toContain(`${service.name}.${SYSTEM}.svc`);
    expect(caBundle).toBeUndefined();
  }
});

test("with an external NATS none is run, and the API server accepts the rest", async () => {
  const objects = await render([
    "nats.external.url=tls://nats.example:4222,nats.external.caSecret=our-ca,nats.existingSecret=our-nats",
    "settings.migration.confirmations=5",
  ]);
  expect(objects.filter(({ metadata }) => metadata.name.startsWith("matchyard-nats"))).toEqual([]);
  const withLog = podsOf(objects).filter(({ containers }) => containers[0].name !== "ping");
  expect(withLog).toHaveLength(SERVICE_NAMES.length - ["ping", "local-runtime", "shadow"].length);
  for (const { containers } of withLog) {
    const [{ args, env, volumeMounts }] = containers;
    expect(args).toContain("--set=nats.url=tls://nats.example:4222");
    expect(args).toContain("--set=migration.confirmations=5");
    expect(env.map(({ name }) => name)).not.toContain(variableFor("nats.storeBytes"));
    expect(env.find(({ name }) => name === "MATCHYARD_NATS_TOKEN").valueFrom.secretKeyRef.name).toBe("our-nats");
    expect(volumeMounts.map(({ name }) => name)).toContain("nats-ca");
  }
  await kubectlWith(objects, "apply", "--server-side", "--force-conflicts", "--dry-run=server");
});

test("each matchmaker gets its rights, its Secret and its way to the api", async () => {
  const peer = { namespaceSelector: { matchLabels: { team: "eu" } } };
  const eu = { namespaces: ["games-1"], readMatches: true };
  const matchmakers = { eu: { ...eu, clients: [peer] }, any: { existingSecret: "ours" } };
  const objects = await render([], "--set-json", `api.matchmakers=${JSON.stringify(matchmakers)}`);
  const { containers, volumes } = podsOf(objects).find(({ containers }) => containers[0].name === "api");
  expect(containers[0].args).toContain(`--set=api.matchmakers=${JSON.stringify({ any: {}, eu })}`);
  expect(containers[0].args).toContain("--set=api.matchmakerDirectory=/etc/matchyard/matchmakers");
  expect(volumes.find(({ name }) => name === "matchmakers").projected.sources).toEqual([
    { secret: { name: "ours", items: [{ key: "token", path: "any" }] } },
    { secret: { name: "matchyard-matchmaker-eu", items: [{ key: "token", path: "eu" }] } },
  ]);
  const secrets = ofKind(objects, "Secret").map(({ metadata }) => metadata.name);
  expect(secrets.filter((name) => name.includes("matchmaker"))).toEqual(["matchyard-matchmaker-eu"]);
  const policies = ofKind(objects, "NetworkPolicy").filter(({ spec }) => JSON.stringify(spec).includes('"team"'));
  expect(policies).toMatchObject([{ metadata: { name: "matchyard-api" }, spec: { ingress: [{ from: [peer, {}] }] } }]);
});

test.each([
  ["api.matchmakers.eu.namespace=games", /namespace/],
  ["nats.replicas=2", /nats.replicas/],
  ["gameservers.namespace=games", /namespace/],
  [`gameservers.namespaces={${SYSTEM}}`, /a namespace of its own/],
  ["nats.external.url=nats://nats.example", /needs nats.existingSecret/],
  ["nats.external.url=nats://user:word@nats.example,nats.existingSecret=ours", /holds a credential/],
  ["settings.api.token=word", /use api.existingSecret/],
  ["settings.api.readToken=word", /use api.existingSecret/],
])("%s is refused with its cause", async (value, cause) => {
  const { code, stderr } = await attempt("helm", ["template", ...chartArguments(), "-n", SYSTEM, "--set", value]);
  expect([code, stderr]).toEqual([1, expect.stringMatching(cause)]);
});

test("an upgrade may not change the number of NATS servers", async () => {
  const args = ["upgrade", RELEASE, ...chartArguments(), "-n", SYSTEM, "--dry-run=server", "--set=nats.replicas=1"];
  expect((await attempt("helm", args)).stderr).toContain("nats.replicas must stay 3");
});

test("an upgrade may not turn a control plane into a shadow", async () => {
  const args = ["upgrade", RELEASE, ...chartArguments(), "-n", SYSTEM, "--dry-run=server", "--set=shadow.enabled=true"];
  expect((await attempt("helm", args)).stderr).toMatch(/this release controls game servers/);
});

test("NATS may fill three quarters of its volume, unless it is told otherwise, and the services know how much", async () => {
  const limitWith = async (...values) => {
    const objects = await render(values);
    const [{ data }] = ofKind(objects, "ConfigMap").filter(({ data }) => data?.["nats.conf"]);
    const [, limit] = /max_file_store: (\S+) /.exec(data["nats.conf"]);
    const archivist = podsOf(objects).find(({ containers }) => containers[0].name === "archivist");
    expect(archivist.containers[0].env).toContainEqual({ name: variableFor("nats.storeBytes"), value: limit });
    return limit;
  };
  expect(await limitWith()).toBe(String(15 * 2 ** 30));
  expect(await limitWith("nats.storage.size=1.5T")).toBe("1125000000000");
  expect(await limitWith("nats.storage.usable=40Gi")).toBe(String(40 * 2 ** 30));
  await expect(limitWith("nats.storage.size=20GB")).rejects.toThrow('"20GB" is not a size');
});

test("NATS's pods are replaced for a new nats.conf, and not for a new image of the services", async () => {
  const templateWith = async (...values) => ofKind(await render(values), "StatefulSet")[0].spec.template;
  const usual = await templateWith();
  expect(await templateWith("nats.storage.usable=10Gi")).not.toEqual(usual);
  expect(await templateWith("image.pullPolicy=Always,image.repository=other")).toEqual(usual);
});

test("the values that Agones's users rely on reach their objects, which the API server accepts", async () => {
  const { cert, key } = await (await authority()).issue();
  const exposed = { serviceType: "NodePort", externalTrafficPolicy: "Local", annotations: { team: "live" } };
  const spread = { topologyKey: "rack", maxSkew: 2, whenUnsatisfiable: "DoNotSchedule" };
  const file = join(temporaryFolder(), "values.json");
  const values = {
    gameservers: { anyNamespace: true, lists: { maxItems: 5000 } },
    defaults: { labels: { team: "live" }, topologySpreadConstraints: [spread] },
    services: { "kube-resources": { hostNetwork: true, healthPort: 18080 } },
    agones: {
      crds: { install: false },
      serviceaccount: { sdk: { annotations: { "games-1": { role: "maps" } } } },
      allocator: { generateTLS: false, tlsCert: cert, tlsKey: key, service: { ...exposed, http: { nodePort: 30443 } } },
      ping: { udp: { ...exposed, nodePort: 30500 } },
    },
  };
  writeFileSync(file, JSON.stringify(values));
  const objects = await render([], "-f", file);
  const named = (kind, name, namespace = SYSTEM) =>
    ofKind(objects, kind).find(
      ({ metadata }) => metadata.name === name && (metadata.namespace ?? SYSTEM) === namespace,
    );

  for (const [name, nodePort] of Object.entries({ "agones-allocator": 30443, "agones-ping-udp-service": 30500 })) {
    expect(named("Service", name)).toMatchObject({
      metadata: { annotations: { team: "live" } },
      spec: { type: "NodePort", externalTrafficPolicy: "Local", ports: [{ nodePort }] },
    });
  }
  expect(named("ServiceAccount", "agones-sdk", "games-1").metadata.annotations).toEqual({ role: "maps" });
  expect(named("Secret", "allocator-tls").data["tls.crt"]).toBe(btoa(cert));
  expect(ofKind(objects, "CustomResourceDefinition")).toEqual([]);
  const everywhere = ofKind(objects, "ClusterRoleBinding").filter(({ roleRef }) => roleRef.name.endsWith("-games"));
  expect(everywhere).toMatchObject([{ subjects: [{ name: "matchyard-kube-runtime" }] }]);
  const { metadata, spec } = named("Deployment", "matchyard-kube-resources").spec.template;
  expect([metadata.labels, spec]).toMatchObject([
    { team: "live" },
    { hostNetwork: true, topologySpreadConstraints: [spread] },
  ]);
  expect(spec.containers[0].args).toEqual(
    expect.arrayContaining(["--set=health.port=18080", "--set=gameservers.maxListItems=5000"]),
  );
  const checked = objects.filter(({ kind }) => /^(Service|Deployment|StatefulSet|NetworkPolicy)$/.test(kind));
  await kubectlWith(checked, "apply", "--server-side", "--field-manager=helm", "--force-conflicts", "--dry-run=server");
});

test("no service binds IPv4 alone, and none keeps the cluster autoscaler from removing a node", async () => {
  for (const { spec } of await list("deployments", "-n", SYSTEM)) {
    const { containers, volumes = [] } = spec.template.spec;
    expect(JSON.stringify(containers)).not.toContain("0.0.0.0");
    const safe = spec.template.metadata.annotations["cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"];
    expect(volumes.flatMap(({ name, emptyDir }) => (emptyDir ? name : []))).toEqual(safe?.split(",") ?? []);
  }
});

test.each([
  ["http", "grpc"],
  ["grpc", "http"],
])("with %s turned off, %s has the allocator's port to itself, also without TLS", async (off, on) => {
  const objects = await render([`agones.allocator.service.${off}.enabled=false`, "agones.allocator.disableTLS=true"]);
  const service = ofKind(objects, "Service").find(({ metadata }) => metadata.name === "agones-allocator");
  expect(service.spec.ports).toEqual([{ name: on, port: 443, targetPort: on }]);
  const { args } = podsOf(objects).find(({ containers }) => containers[0].name === "allocator").containers[0];
  expect(args).toEqual(expect.arrayContaining([`--set=allocator.${on}Port=8443`, `--set=allocator.${off}Port=8445`]));
});

test("in a namespace made after the install, the error names the value with which servers start there", async () => {
  const namespace = "made-later";
  await kubectl("create", "namespace", namespace);
  onTestFinished(() => kubectl("delete", "namespace", namespace));
  await kubectl("create", "serviceaccount", "agones-sdk", "-n", namespace);
  const statusOf = async (name) => (await get("gs", name, "-n", namespace)).status;
  await apply(namespace, gameServer("refused"));
  await eventually(() => statusOf("refused")).toMatchObject({
    state: "Error",
    message: expect.stringContaining("gameservers.anyNamespace=true"),
  });

  const bindings = ofKind(await render(["gameservers.anyNamespace=true"]), "ClusterRoleBinding");
  const added = bindings.filter(({ roleRef }) => roleRef.name.endsWith("-games"));
  await kubectlWith(added, "create");
  onTestFinished(() => kubectlWith(added, "delete"));
  await apply(namespace, gameServer("taken"));
  await eventually(() => statusOf("taken")).toMatchObject({ state: "Ready" });
});
