// What is really there: nodes, pods and games. The runtime reports it, and may be late or away.
import { needsPod, podMustGo } from "../../shared/domain/game-server.ts";
import { kindOf, nameOf, nodeKey } from "../../shared/domain/keys.ts";
import { Listeners } from "../../shared/support/async.ts";
import { sleep } from "../../shared/support/clock.ts";
import { Game } from "./game.ts";

const addressesOf = (...publicIps) => [
  { type: "InternalIP", address: "10.0.0.1" },
  ...publicIps.map((address) => ({ type: "ExternalIP", address })),
];

export class Cloud {
  nodes = new Map();
  /** By the UID of their server. */
  games = new Map();
  /** Every state that each node has had, with when it began. */
  history = [];
  #changed = new Listeners();
  #version = 0;
  #simulation;

  constructor(simulation, nodes) {
    this.#simulation = simulation;
    for (let number = 1; number <= nodes; number++) {
      const name = `node-${number}`;
      const publicIp = `203.0.113.${number}`;
      this.editNode(name, {
        name,
        uid: name,
        publicIp,
        addresses: addressesOf(publicIp),
        ready: true,
        unschedulable: false,
        deleting: false,
      });
    }
  }

  editNode(name, changes) {
    const node = { ...this.nodes.get(name), ...changes, version: String(++this.#version) };
    this.nodes.set(name, node);
    this.history.push({ sinceMs: this.#simulation.clock.now(), node });
    this.#changed.emit(nodeKey(name));
  }

  setPublicIps(name, ...publicIps) {
    this.editNode(name, { addresses: addressesOf(...publicIps) });
  }

  editPod(game, changes) {
    game.pod = { ...game.pod, ...changes, version: String(++this.#version) };
    this.#changed.emit(game.server.key);
  }

  async #tendPod({ reader, writer }, { observePod }, key) {
    const server = reader.state.server(key);
    if (!server) return;
    let game = this.games.get(server.uid);
    if (!game && needsPod(server)) {
      game = new Game(this.#simulation, server);
      this.games.set(server.uid, game);
      this.editPod(game, { uid: `pod-${server.uid}`, nodeName: this.#simulation.pick([...this.nodes.keys()]) });
    }
    if (!game) return;
    if (podMustGo(server) && !game.pod.gone) this.editPod(game, { gone: true });
    await writer.commit(observePod, { server: game.server, pod: game.pod }, { catchUp: false });
  }

  /** A runtime service. */
  startRuntime = (context, release) => {
    const { reconcile, readSuspectedNodes, observeNode } = release;
    const { queue } = reconcile(context, {
      concurrency: 16,
      subjects: (state) => [...[...this.nodes.keys()].map(nodeKey), ...Array.from(state.all("gs"), ({ key }) => key)],
      affectedBy: (_state, { event, after }) =>
        kindOf(event.entity) === "node" ||
        (kindOf(event.entity) === "gs" && after && (needsPod(after) || podMustGo(after)))
          ? [event.entity]
          : [],
      work: async (key) => {
        if (kindOf(key) === "gs") await this.#tendPod(context, release, key);
        else
          await context.writer.commit(observeNode, {
            ...this.nodes.get(nameOf(key)),
            after: context.reader.state.versionOf(key),
          });
      },
    });
    this.#changed.add((key) => queue.mark(key));
    readSuspectedNodes(context, async (name) => {
      const seen = this.nodes.get(name);
      await sleep(context.clock, 5);
      return seen;
    });
  };
}
