// Settings of allocation, within this cluster and across clusters.
import { flag, integer, port, text } from "../define.ts";

export const allocator = {
  "allocator.host": text("127.0.0.1", "Where the allocator listens. Outside loopback it needs mTLS, or an opt-out."),
  "allocator.grpcPort": port(8471, "The allocator's gRPC port."),
  "allocator.httpPort": port(8472, "The allocator's REST port. If it equals the gRPC port, one listener serves both."),
  "allocator.tlsDirectory": text("", "A folder with the allocator's `tls.crt` and `tls.key`."),
  "allocator.clientCaDirectory": text(
    "",
    "A folder of `.crt` and `.pem` files that vouch for the allocator's clients.",
  ),
  "allocator.disableTls": flag(false, "Serve allocations in plaintext, to anyone who can reach the ports."),
  "allocator.disableMtls": flag(false, "Serve allocations over TLS without asking for a client certificate."),
  "allocator.idempotencySeconds": integer(3600, 1, 604_800, "How long a repeat with a key gets the first answer."),
  "allocator.maxWaiting": integer(1000, 0, 5000, "How many requests may wait for capacity at one allocator."),
  "allocator.httpUnallocatedStatusCode": integer(
    429,
    100,
    599,
    "The HTTP status for no capacity. gRPC's code follows.",
  ),
  "allocator.waitForObject": flag(
    false,
    "Answer gRPC and REST only once the server's Kubernetes object shows the allocation, or after 2 s.",
  ),
  "allocator.extensionPort": port(8444, "The port on which Kubernetes's API server creates GameServerAllocations."),
  "allocator.extensionTlsDirectory": text(
    "",
    "A folder with that port's `tls.crt` and `tls.key`. Empty: no such port.",
  ),
};

const HOUR_MS = 3_600_000;

export const multiCluster = {
  "allocator.clusterName": text("local", "This cluster's name, returned as `matchyard.dev/cluster`."),
  "multiCluster.secretsDirectory": text(
    "",
    "A folder of `NAMESPACE/NAME/` folders that stand for policies' Secrets. Empty: read them from Kubernetes.",
  ),
  "multiCluster.secretCacheMs": integer(
    10_000,
    0,
    HOUR_MS,
    "How long a policy's Secret is used before it is read again.",
  ),
  "multiCluster.connectTimeoutMs": integer(5_000, 1, HOUR_MS, "How long connecting to another cluster may take."),
  "multiCluster.callTimeoutMs": integer(10_000, 1, HOUR_MS, "How long one call to another cluster may take."),
  "multiCluster.clusterTimeoutMs": integer(
    30_000,
    1,
    HOUR_MS,
    "How long all of a request's calls to one cluster may take.",
  ),
  "multiCluster.passes": integer(7, 1, 20, "How many times a request goes through a failing cluster's endpoints."),
  "multiCluster.firstPauseMs": integer(100, 0, HOUR_MS, "The pause after the first failed pass. It doubles each time."),
};
