import { setMaxListeners } from "node:events";
import { FLEETS, GAME_SERVER_SETS, type KubeObject, NODES } from "../../shared/agones/kube-objects.ts";
import { KubeClient } from "../../shared/kube/client.ts";
import { Informer } from "../../shared/kube/informer.ts";
import { type KubeNode, slimNode } from "../../shared/kube/node-facts.ts";
import type { StartService } from "../../shared/service/service.ts";
import { migrationPolicyIn } from "../../shared/settings/sections/migration.ts";
import { UserError } from "../../shared/support/errors.ts";
import { follow, reportObject } from "./follow.ts";
import { recordNodes } from "./nodes.ts";
import { beginRecording } from "./rules/begin.ts";
import { recordFleet, recordSet } from "./rules/fleets.ts";
import { recordServers } from "./servers.ts";

const OWNERS = [
  { kind: "fleet", type: FLEETS, rule: recordFleet },
  { kind: "gss", type: GAME_SERVER_SETS, rule: recordSet },
] as const;

export const start: StartService = async (service) => {
  const { settings, writer } = service;
  const client = new KubeClient(settings);
  const { result: isOurs } = await writer.commit(beginRecording, migrationPolicyIn(settings), { timeoutMs: Infinity });
  if (!isOurs) {
    throw new UserError(
      "this log controls game servers, and a shadow must not write to it; give the shadow its own NATS",
    );
  }
  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);
  const context = { ...service, client, signal: stopping.signal };
  const nodes = new Informer<KubeNode>({ ...context, type: NODES, slim: slimNode });
  const owners = {
    fleet: new Informer<KubeObject>({ ...context, type: FLEETS }),
    gss: new Informer<KubeObject>({ ...context, type: GAME_SERVER_SETS }),
  };
  const mirrors = [nodes, owners.fleet, owners.gss];
  const listed = Promise.all(mirrors.map((mirror) => mirror.start()));
  const running = [
    recordNodes(context, nodes, listed),
    ...OWNERS.map(({ kind, type, rule }) =>
      follow(context, {
        ...{ kind, type, mirror: owners[kind], listed },
        gist: () => "",
        scene: () => ({}),
        record: (sighting) => reportObject(context, rule, sighting),
      }),
    ),
    recordServers(context, { nodes, sets: owners.gss }, listed),
  ];
  return {
    notReadyReason: () =>
      [...mirrors.map((each) => each.notReadyReason), ...running.map((each) => each.notReadyReason?.())].find(Boolean),
    async stop() {
      const stopped = Promise.all([...running, ...mirrors].map((each) => each.stop()));
      stopping.abort();
      await stopped;
      client.close();
    },
  };
};
