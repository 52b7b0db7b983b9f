import { quote } from "../support/quote.ts";
import { type Cause, checkNamespace, invalid } from "./metadata.ts";
import type { AllocationPolicySpec } from "./specs.ts";

const HOST_AND_PORT = /^([\w.-]+|\[[\da-fA-F:.]+\])(?::(\d{1,5}))?$/;
const SECRET_NAME = /^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$/;

export function* checkCaBundle(base64: string | undefined, path: string): Generator<Cause> {
  if (!base64) return;
  const isPem =
    /^[\w+/=\s-]+$/.test(base64) &&
    /-BEGIN CERTIFICATE-.+-END CERTIFICATE-/s.test(Buffer.from(base64, "base64").toString());
  if (!isPem) yield invalid(path, "must be a PEM certificate, encoded in base64");
}

export function* checkAllocationPolicy({ connectionInfo }: AllocationPolicySpec): Generator<Cause> {
  if (!connectionInfo) return;
  const { allocationEndpoints, namespace, secretName, serverCa } = connectionInfo;
  const path = "spec.connectionInfo";
  if (namespace) yield* checkNamespace(namespace, `${path}.namespace`);
  if (allocationEndpoints?.length === 0)
    yield invalid(`${path}.allocationEndpoints`, "needs an endpoint; leave it out to mean this cluster");
  for (const [index, endpoint] of (allocationEndpoints ?? []).entries()) {
    const [, host, port = "443"] = HOST_AND_PORT.exec(endpoint) ?? [];
    if (host && Number(port) > 0 && Number(port) < 65_536) continue;
    yield invalid(`${path}.allocationEndpoints[${index}]`, `${quote(endpoint)} is not HOST or HOST:PORT`);
  }
  if (secretName && !SECRET_NAME.test(secretName))
    yield invalid(`${path}.secretName`, `${quote(secretName)} is not the name of a Secret`);
  yield* checkCaBundle(serverCa, `${path}.serverCa`);
}
