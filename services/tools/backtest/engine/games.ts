// The simulated pods and games. A server is Ready after its start time, hosts one match, and is gone when that ends.
import type { GameServer } from "../../../../shared/domain/entities.ts";
import type { Event } from "../../../../shared/domain/events.ts";
import { asServer } from "../../../../shared/domain/game-server.ts";
import { getOwn } from "../../../../shared/support/records.ts";
import type { Candidate } from "../candidates.ts";
import { Agenda } from "./agenda.ts";
import type { Actor, VirtualLog } from "./virtual-log.ts";

/** Nodes are left out, so a server has only an address, as a dev server does. */
const ADDRESS = { type: "ExternalIP", address: "192.0.2.1" };

interface Step {
  server: GameServer;
  events: Event[];
}

const startEvents = ({ key: entity }: GameServer): Event[] => [
  { type: "AddressAssigned", entity, nodeName: "", advertised: ADDRESS, addresses: [] },
  { type: "Readied", entity },
];

function fillEvents(server: GameServer, { counters, lists }: Candidate): Event[] {
  const { key: entity } = server;
  const events: Event[] = [];
  for (const name of new Set(counters)) {
    const capacity = getOwn(server.counters, name)?.capacity;
    if (capacity) events.push({ type: "CounterChanged", entity, name, count: capacity, capacity });
  }
  for (const name of new Set(lists)) {
    const list = getOwn(server.lists, name);
    if (!list) continue;
    const { capacity, values } = list;
    const added = Array.from({ length: Number(capacity) }, (_, index) => String(index));
    events.push({ type: "ListChanged", entity, name, capacity, removed: values, added });
  }
  return events;
}

export class Games implements Actor {
  readonly #log: VirtualLog;
  readonly #candidate: Candidate;
  readonly #agenda = new Agenda<Step>();

  /** `onCreated` says how long the new server takes to start. */
  constructor(log: VirtualLog, candidate: Candidate, onCreated: () => number) {
    this.#log = log;
    this.#candidate = candidate;
    log.onChange(({ event, after }) => {
      const server = asServer(after);
      if (!server) return;
      if (event.type === "GameServerCreated") {
        this.#agenda.add(log.now + onCreated(), { server, events: startEvents(server) });
      } else if (event.type === "ShutdownRequested" && event.reason !== "SdkShutdown") {
        this.#agenda.add(log.now, { server, events: [{ type: "GameServerDeleted", entity: server.key }] });
      }
    });
  }

  get dueMs(): number {
    return this.#agenda.nextMs;
  }

  act(): void {
    const step = this.#agenda.takeDue(this.#log.now);
    // The fleet may have removed the server before it had started.
    if (step && this.#log.state.server(step.server.key)?.uid === step.server.uid) this.#log.record(step.events);
  }

  play(server: GameServer, lengthMs: number): void {
    const { key: entity } = server;
    this.#log.record(fillEvents(server, this.#candidate));
    const events: Event[] = [
      { type: "ShutdownRequested", entity, reason: "SdkShutdown", message: "its match is over" },
      { type: "GameServerDeleted", entity },
    ];
    this.#agenda.add(this.#log.now + lengthMs, { server, events });
  }
}
