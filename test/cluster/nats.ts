// The release's NATS, as its monitoring port and its pods show it.
import { BUCKET, MATCH_BUCKET } from "../../shared/log/bucket.ts";
import { STREAM } from "../../shared/log/nats-log.ts";
import { eventually, kubectl, podsOf, RELEASE, SYSTEM } from "./support.ts";

/** What each server answers at `path`. */
export async function monitored(path) {
  const read = ({ metadata }) =>
    kubectl("get", "--raw", `/api/v1/namespaces/${SYSTEM}/pods/${metadata.name}:8222/proxy/${path}`).then(JSON.parse);
  return Promise.all((await podsOf("nats")).map(read));
}

/** The archivist that now runs has stored a snapshot, and each stream has three current copies. */
export async function expectSnapshotStored() {
  await eventually(() => kubectl("logs", "-n", SYSTEM, `deployment/${RELEASE}-archivist`)).toContain(
    "stored a snapshot",
  );
  await eventually(async () => {
    const reports = await monitored("jsz?streams=true");
    // Only a stream's leader knows which of the other copies are current.
    const led = reports
      .flatMap(({ account_details }) => account_details[0].stream_detail)
      .filter(({ cluster }) => cluster.replicas?.every(({ current }) => current));
    return Object.fromEntries(led.map(({ name, cluster }) => [name, cluster.replicas.length + 1]));
  }).toEqual({ [STREAM]: 3, [`OBJ_${BUCKET}`]: 3, [`OBJ_${MATCH_BUCKET}`]: 3 });
}
