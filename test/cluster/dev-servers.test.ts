import { expect, test } from "vitest";
import { attachSidecar, devManifest } from "../support/dev-server.ts";
import {
  allocateByKubectl,
  eventually,
  forward,
  gameNamespace,
  get,
  kubectl,
  RELEASE,
  SYSTEM,
  secret,
  servers,
} from "./support.ts";

const namespace = gameNamespace();
const stateIs = (state) => eventually(() => get("gs", "laptop", "-n", namespace)).toMatchObject({ status: { state } });

test("a sidecar outside the cluster attaches through the api's port alone, and its server is recycled", async () => {
  const [server, { token }] = await Promise.all([forward("api", 8470), secret(SYSTEM, `${RELEASE}-api`)]);
  const env = { MATCHYARD_SERVER: server, MATCHYARD_TOKEN: `${token}` };
  const { sdk } = await attachSidecar(["sidecar", "-n", namespace, "-f", "-"], { env, input: devManifest("laptop") });
  await eventually(() => servers(namespace)).toHaveLength(1);
  await stateIs("Scheduled");

  const byEdit = () =>
    kubectl("patch", "gs", "laptop", "-n", namespace, "--type=merge", "-p", '{"status":{"state":"Shutdown"}}');
  for (const shutDown of [() => sdk.shutdown(), byEdit]) {
    await sdk.ready();
    await stateIs("Ready");
    const { status } = await allocateByKubectl(namespace, { selectors: [{ matchLabels: { developer: "laptop" } }] });
    expect(status).toMatchObject({ state: "Allocated", gameServerName: "laptop" });
    await stateIs("Allocated");
    await shutDown();
    await stateIs("Scheduled");
  }

  await kubectl("delete", "gs", "laptop", "-n", namespace);
  expect(await servers(namespace)).toEqual([]);
});
