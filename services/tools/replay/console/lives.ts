import type { Phase } from "../../../../shared/console/contract.ts";
import type { Life } from "../../../../shared/console/history.ts";
import type { GameServer } from "../../../../shared/domain/entities.ts";
import { fleetOf } from "../../../../shared/domain/game-server.ts";
import { nameOf } from "../../../../shared/domain/keys.ts";
import { own } from "../../../../shared/support/records.ts";

/** Of one server, which may be allocated again and again. */
const MOST_KEYS = 1_000;
const MOST_FORMER_LABELS = 200;

export const phaseOf = (server: GameServer | undefined): Phase => {
  if (!server) return "Deleted";
  return server.deletionMs !== undefined && !server.ending ? "Deleting" : server.state;
};

function remember(list: string[] | undefined, text: string, most: number): string[] {
  if (!list) return [text];
  if (list.push(text) > most) list.shift();
  return list;
}

export function noteKey(life: Life, key: string): void {
  life.keys = remember(life.keys, key, MOST_KEYS);
}

export function notePorts(life: Life, { ports }: GameServer): void {
  // With the port policy None, players connect to the container's port.
  if (ports) life.ports = ports.flatMap(({ hostPort, containerPort }) => hostPort || containerPort || []);
}

export function noteLabels(life: Life, server: GameServer): void {
  for (const [key, value] of Object.entries(life.labels)) {
    if (own(server.labels, key) === value) continue;
    life.formerLabels = remember(life.formerLabels, `${key}=${value}`, MOST_FORMER_LABELS);
  }
  const fleet = fleetOf(server);
  life.labels = server.labels;
  life.fleet = fleet && nameOf(fleet);
}
