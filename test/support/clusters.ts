// Clusters that call each other over mTLS, and a stand-in for Agones's allocator.
import { join } from "node:path";
import { promisify } from "node:util";
import { create } from "@bufbuild/protobuf";
import { Server, ServerCredentials } from "@grpc/grpc-js";
import { onTestFinished } from "vitest";
import { allocationPolicyKey } from "../../shared/domain/keys.ts";
import { AllocationResponseSchema, AllocationService } from "../../shared/protos/generated/allocation_pb.ts";
import { Health } from "../../shared/protos/generated/health_pb.ts";
import { serviceDefinition } from "../../shared/rpc/grpc.ts";
import { authority, mountPair, mountSecret } from "./certificates.ts";
import { temporaryFolder } from "./folders.ts";

/** `calling` and `called` are settings. The Secrets are `good`, `stranger` (untrusted) and `no-ca`. */
export async function trust() {
  const [servers, clients, strangers] = await Promise.all(
    ["servers", "clients", "others"].map((name) => authority(name)),
  );
  const [server, client, stranger] = await Promise.all([servers, clients, strangers].map((ca) => ca.issue()));
  const folder = temporaryFolder();
  const writeSecret = (name, { cert, key }, ca = undefined) =>
    mountSecret(join(folder, "secrets/default", name), {
      "tls.crt": cert,
      "tls.key": key,
      ...(ca && { "ca.crt": ca }),
    });
  writeSecret("good", client, servers.cert);
  writeSecret("stranger", stranger, servers.cert);
  writeSecret("no-ca", client);
  const calling = { "multiCluster.secretsDirectory": join(folder, "secrets"), "multiCluster.passes": 2 };
  const called = {
    "allocator.tlsDirectory": mountPair(join(folder, "tls"), server),
    "allocator.clientCaDirectory": mountSecret(join(folder, "clients"), { "ca.crt": clients.cert }),
  };
  return { servers, clients, server, writeSecret, calling, called };
}

/** Labelled `route: ROUTE`, for `via(ROUTE)`. Without endpoints it means the calling cluster. */
export const policyApplied = (route, clusterName, priority, { weight = "1", ...connection } = {}) => ({
  type: "AllocationPolicyApplied",
  entity: allocationPolicyKey("default", `${route}-${clusterName}`),
  uid: `${route}-${clusterName}`,
  metadata: { labels: { route }, annotations: {} },
  spec: { priority, weight, connectionInfo: { clusterName, namespace: "default", secretName: "good", ...connection } },
});

export const via = (route) => ({ multiClusterSetting: { enabled: true, policySelector: { matchLabels: { route } } } });

/** `calls` holds what arrived. Set `answer` to reply otherwise than with a server. */
export async function agonesStandIn({ clients, server: pair }) {
  const server = new Server();
  onTestFinished(() => server.forceShutdown());
  const standIn = { calls: [], endpoint: "", answer: undefined, crash: () => server.forceShutdown() };
  server.addService(serviceDefinition(AllocationService), {
    allocate(call, done) {
      standIn.calls.push({ request: call.request, headers: call.metadata.getMap(), peer: call.getPeer(), call });
      if (standIn.answer) return standIn.answer(done);
      const metadata = { annotations: { "game/map": "dunes", password: "hunter2" } };
      done(
        null,
        create(AllocationResponseSchema, {
          gameServerName: `agones-${standIn.calls.length}`,
          source: "local",
          metadata,
        }),
      );
    },
  });
  server.addService(serviceDefinition(Health), {
    check: (_call, done) => done({ code: 5, details: "unknown service" }),
  });
  const keys = [{ cert_chain: Buffer.from(pair.cert), private_key: Buffer.from(pair.key) }];
  const security = ServerCredentials.createSsl(Buffer.from(clients.cert), keys, true);
  standIn.endpoint = `127.0.0.1:${await promisify(server.bindAsync.bind(server))("127.0.0.1:0", security)}`;
  return standIn;
}
