// The shadow: it records in a log of its own what Agones does, and changes nothing in the cluster.
import { setMaxListeners } from "node:events";
import { FLEETS, GAME_SERVER_SETS, type KubeObject, NODES } from "../../shared/agones/kube-objects.ts";
import { KubeClient } from "../../shared/kube/client.ts";
import { Informer } from "../../shared/kube/informer.ts";
import { type KubeNode, slimNode } from "../../shared/kube/node-facts.ts";
import type { StartService } from "../../shared/service/service.ts";
import { migrationPolicyIn } from "../../shared/settings/sections/migration.ts";
import { UserError } from "../../shared/support/errors.ts";
import { recordNodes } from "./nodes.ts";
import { reportObject, startRecorder } from "./recorder.ts";
import { beginRecording } from "./rules/begin.ts";
import { recordFleet, recordSet } from "./rules/fleets.ts";
import { recordServers } from "./servers.ts";

export const start: StartService = async (service) => {
  const { settings, writer } = service;
  const client = new KubeClient(settings);
  const { result: isShadowLog } = await writer.commit(beginRecording, migrationPolicyIn(settings), {
    timeoutMs: Infinity,
  });
  if (!isShadowLog) {
    throw new UserError(
      "this log controls game servers, and a shadow must not write to it; give the shadow its own NATS",
    );
  }
  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);
  const context = { ...service, client, signal: stopping.signal };
  const nodes = new Informer<KubeNode>({ ...context, type: NODES, slim: slimNode });
  const fleets = new Informer<KubeObject>({ ...context, type: FLEETS });
  const sets = new Informer<KubeObject>({ ...context, type: GAME_SERVER_SETS });
  const informers = [nodes, fleets, sets];
  const listed = Promise.all(informers.map((informer) => informer.start()));
  // No version of a fleet or a set matters by itself, so any that wait may be recorded as one.
  const ownerOptions = { listed, coalesceKey: () => "", captureOnArrival: () => ({}) };
  const recorders = [
    recordNodes(context, nodes, listed),
    startRecorder(context, {
      ...ownerOptions,
      kind: "fleet",
      type: FLEETS,
      informer: fleets,
      record: (observed) => reportObject(context, recordFleet, observed),
    }),
    startRecorder(context, {
      ...ownerOptions,
      kind: "gss",
      type: GAME_SERVER_SETS,
      informer: sets,
      record: (observed) => reportObject(context, recordSet, observed),
    }),
    recordServers(context, { nodes, sets }, listed),
  ];
  return {
    notReadyReason() {
      const ofInformers = informers.map((informer) => informer.notReadyReason);
      const ofRecorders = recorders.map((recorder) => recorder.notReadyReason?.());
      return [...ofInformers, ...ofRecorders].find(Boolean);
    },
    async stop() {
      const stopped = Promise.all([...recorders, ...informers].map((each) => each.stop()));
      stopping.abort();
      await stopped;
      client.close();
    },
  };
};
