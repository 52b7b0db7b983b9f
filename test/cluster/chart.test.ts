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
  may,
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

/** Values with which Helm makes no keys, and so renders quickly. */
const QUICK = ["certificates.certManager.enabled=true", "agones.crds.install=false"];

/** What the pods of each Deployment run, and all that they are given, as sets of texts. */
function grantsOf(objects) {
  const named = (kind, name) => ofKind(objects, kind).find(({ metadata }) => metadata.name === name);
  return ofKind(objects, "Deployment").map(({ metadata, spec }) => {
    const { serviceAccountName, containers, volumes = [] } = spec.template.spec;
    const [{ args, env, ports }] = containers;
    const bindings = objects.filter(({ subjects }) => subjects?.some(({ name }) => name === serviceAccountName));
    const rights = bindings.flatMap(({ metadata, roleRef }) =>
      (named(roleRef.kind, roleRef.name)?.rules ?? [roleRef]).map((rule) => ({ in: metadata.namespace, ...rule })),
    );
    const texts = (items) => items.map((item) => JSON.stringify(item));
    return {
      services: args.slice(1).filter((argument) => !argument.startsWith("--")),
      replicas: spec.replicas,
      listens: ports.length > 1,
      settings: args.filter((argument) => argument.startsWith("--")).map((argument) => argument.split("=")[1]),
      // A process has one heap, which is sized for the busiest of its services.
      env: texts(env.filter(({ name }) => name !== "NODE_OPTIONS")),
      files: texts(volumes.flatMap(({ projected }) => projected?.sources ?? [])),
      rights: texts(rights),
      ingress: texts(named("NetworkPolicy", metadata.name).spec.ingress ?? []),
    };
  });
}

const hasRightsToPods = ({ rights }) => rights.some((rule) => rule.includes('"pods'));

test("a compact Deployment is given what its services are given apart, and no more", async () => {
  const values = [
    ...QUICK,
    "defaults.replicas=1,gameservers.anyNamespace=true,agones.allocator.service.http.port=80",
    "api.matchmakers.eu.clients[0].ipBlock.cidr=192.0.2.0/24,services.sdk-gateway.clients[0].ipBlock.cidr=198.51.100.0/24",
    "services.fleet.env[0].name=TZ,services.fleet.env[0].value=UTC,services.migration.settings.migration.confirmations=5",
  ];
  const separate = grantsOf(await render(values));
  const objects = await render([...values, "layout=compact,prometheus.podMonitor=true"]);
  const compact = grantsOf(objects);
  expect(compact.map((each) => [each.services[0], each.replicas, each.listens, hasRightsToPods(each)])).toEqual([
    ["allocator", 1, true, false],
    ["kube-runtime", 1, false, true],
    ["ping", 1, true, false],
  ]);
  expect(compact.flatMap(({ services }) => services).sort()).toEqual(separate.flatMap(({ services }) => services));
  for (const shared of compact) {
    const members = separate.filter(({ services }) => shared.services.includes(services[0]));
    // The webhook leaves 8443 to the allocator.
    const moved = (member, text) => (member.services[0] === "kube-resources" ? text.replace("8443", "9443") : text);
    for (const key of ["settings", "env", "files", "rights", "ingress"]) {
      const union = members.flatMap((member) => member[key].map((text) => moved(member, text)));
      expect(new Set(shared[key]), `${key} of ${shared.services}`).toEqual(new Set(union));
    }
  }

  const probes = podsOf(objects).map(({ containers }) => containers[0].readinessProbe.httpGet.path);
  expect(probes.filter((path) => path.startsWith("/ready"))).toEqual([
    "/ready?exclude=kube-resources",
    "/ready",
    "/ready",
  ]);

  const portsOf = (component) =>
    podsOf(objects).find(({ containers }) => containers[0].name === component).containers[0].ports;
  const targets = ofKind(objects, "Service")
    .filter(({ metadata }) => /^matchyard-(?!nats|ping)/.test(metadata.name))
    .flatMap(({ metadata, spec }) =>
      spec.ports.map(({ port, targetPort }) => {
        const target = portsOf(spec.selector["app.kubernetes.io/component"]).find(({ name }) => name === targetPort);
        return `${metadata.name} ${port} ${target.containerPort}`;
      }),
    );
  expect(targets).toEqual([
    "matchyard-allocator 8444 8444",
    "matchyard-allocator 443 8443",
    "matchyard-allocator 80 8445",
    "matchyard-api 8470 8470",
    "matchyard-kube-resources 443 9443",
    "matchyard-sdk-gateway 8473 8473",
  ]);
  const [{ spec: monitor }] = ofKind(objects, "PodMonitor");
  expect(monitor.selector.matchExpressions[0].values).toEqual(["allocator", "kube-runtime", "ping"]);
});

test("a service's own NODE_OPTIONS replaces the one that sizes its heap", async () => {
  const own = "services.fleet.env[0].name=NODE_OPTIONS,services.fleet.env[0].value=--trace-warnings";
  const containers = podsOf(await render([...QUICK, own])).map((pod) => pod.containers[0]);
  const optionsOf = (service) =>
    containers
      .find(({ name }) => name === service)
      .env.flatMap(({ name, value }) => (name === "NODE_OPTIONS" ? value : []));
  expect(["allocator", "lifecycle", "fleet"].map(optionsOf)).toEqual([
    ["--max-semi-space-size=8"],
    ["--max-semi-space-size=2"],
    ["--trace-warnings"],
  ]);
});

test("in a take-over, where kube-resources may read Pods, the compact layout leaves it alone", async () => {
  const compact = grantsOf(
    await render([...QUICK, "layout=compact,takeover=active,services.autoscaler.enabled=false"]),
  );
  expect(compact.map((each) => [each.services.join(" "), hasRightsToPods(each)])).toEqual([
    ["allocator api sdk-gateway", false],
    ["kube-resources", true],
    ["kube-runtime archivist fleet lifecycle migration", true],
  ]);
});

test.each([
  ["services.api.replicas=3", "services.api.replicas must be removed, or be the same as services.allocator.replicas"],
  ["services.kube-resources.hostNetwork=true", "the same as services.allocator.hostNetwork"],
  ["services.allocator.enabled=false", "services.allocator.enabled must be true"],
  ["services.api.settings.log.level=debug,services.allocator.settings.log.level=warn", "the setting log.level"],
  ["services.api.ports.http.port=8444", "the name or the number of its own"],
  ["shadow.enabled=true", "no compact layout"],
])("in the compact layout, %s is refused with its cause", async (value, cause) => {
  await expect(render([...QUICK, "layout=compact", value])).rejects.toThrow(cause);
});
