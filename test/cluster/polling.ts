// Lets a poll read objects without starting kubectl, which takes a tenth of a second of CPU for each try.
// Other reads stay with kubectl, so that the tests see what users see.
import { AsyncLocalStorage } from "node:async_hooks";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { get } from "node:https";
import { text } from "node:stream/consumers";
import { parseArgs } from "node:util";
import { parseJson, stringifyJson } from "../../shared/support/json.ts";

const TIMEOUT_MS = 10_000;

/** Each kind's names begin with its plural. */
const KINDS = [
  { api: "api/v1", kind: "Pod", names: ["pods", "pod"] },
  { api: "api/v1", kind: "Event", names: ["events"] },
  { api: "api/v1", kind: "ConfigMap", names: ["configmaps", "configmap"] },
  { api: "apis/agones.dev/v1", kind: "GameServer", names: ["gameservers", "gameserver", "gs"] },
  { api: "apis/agones.dev/v1", kind: "GameServerSet", names: ["gameserversets", "gss"] },
  { api: "apis/agones.dev/v1", kind: "Fleet", names: ["fleets", "fleet"] },
  {
    api: "apis/autoscaling.agones.dev/v1",
    kind: "FleetAutoscaler",
    names: ["fleetautoscalers", "fleetautoscaler", "fas"],
  },
];

const FLAGS = {
  namespace: { type: "string", short: "n" },
  selector: { type: "string", short: "l" },
  "field-selector": { type: "string" },
  "ignore-not-found": { type: "boolean" },
} as const;

const polling = new AsyncLocalStorage();

export const asPoll = (read) => () => polling.run(true, read);

function readAccess() {
  const config = JSON.parse(execFileSync("kubectl", ["config", "view", "--minify", "--flatten", "-o", "json"]));
  const { cluster } = config.clusters[0];
  const { user } = config.users[0];
  const decoded = (base64) => base64 && Buffer.from(base64, "base64");
  const tls = {
    ca: decoded(cluster["certificate-authority-data"]),
    cert: decoded(user["client-certificate-data"]),
    key: decoded(user["client-key-data"]),
  };
  return { server: cluster.server, tls };
}

let access;

/** Resolves with undefined unless the API server has answered with the object or the list. */
async function read(path) {
  access ??= readAccess();
  try {
    const request = get(`${access.server}/${path}`, { ...access.tls, signal: AbortSignal.timeout(TIMEOUT_MS) });
    request.on("error", () => {});
    const [response] = await once(request, "response");
    const body = await text(response);
    return response.statusCode === 200 ? parseJson(body) : undefined;
  } catch {
    return undefined;
  }
}

/**
 * What `kubectl get ARGS -o json` would print. It resolves with undefined outside a poll, for other kinds and flags,
 * and on any failure, all of which are left to kubectl.
 */
export async function getInPoll(args) {
  if (!polling.getStore()) return undefined;
  const { values, positionals } = parseArgs({ args: args.map(String), options: FLAGS, strict: false });
  const [kindName, name, ...otherNames] = positionals;
  const type = KINDS.find(({ names }) => names.includes(kindName));
  const hasOtherFlags = Object.keys(values).some((flag) => !(flag in FLAGS));
  if (!type || !values.namespace || hasOtherFlags || otherNames.length > 0) return undefined;

  const asPrinted = ({ metadata: { managedFields, ...metadata }, ...rest }) => ({
    apiVersion: type.api.replace(/^apis?\//, ""),
    kind: type.kind,
    metadata,
    ...rest,
  });
  const collection = `${type.api}/namespaces/${values.namespace}/${type.names[0]}`;
  if (name) {
    const object = await read(`${collection}/${name}`);
    return object && stringifyJson(asPrinted(object));
  }
  const selectors = { labelSelector: values.selector ?? "", fieldSelector: values["field-selector"] ?? "" };
  const list = await read(`${collection}?${new URLSearchParams(selectors)}`);
  // With this flag, kubectl prints nothing for an empty list.
  if (!list || (list.items.length === 0 && values["ignore-not-found"])) return undefined;
  return stringifyJson({ apiVersion: "v1", kind: "List", items: list.items.map(asPrinted) });
}
