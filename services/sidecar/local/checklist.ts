// The names that `--test` gives to calls. Some count only with the values that Agones's conformance clients send.
import type { CountRequest, SdkRequest } from "../../../shared/domain/sdk-call.ts";
import type { GameServerView } from "../../../shared/sdk/view.ts";
import type { CountQuery } from "../sdk.ts";

export const CALL_NAMES = `ready allocate shutdown reserve health gameserver watch setlabel setannotation
  getcounter updatecounter setcountcounter setcapacitycounter getlist updatelist addlistvalue removelistvalue
  getplayercapacity setplayercapacity getplayercount getconnectedplayers playerconnect isplayerconnected
  playerdisconnect`.split(/\s+/);

const TEST_PLAYER = "1234";

const isOnlyPlayer = (id: string, { status }: GameServerView): boolean =>
  status.players?.ids.length === 1 && status.players.ids[0] === id;

/** `after` is the server as the request left it. */
export function namesOfRequest(request: SdkRequest | CountRequest, after: GameServerView): string[] {
  switch (request.kind) {
    case "label":
      return request.value === after.objectMeta.creationTimestamp ? ["setlabel"] : [];
    case "annotation":
      return request.value === after.objectMeta.uid ? ["setannotation"] : [];
    case "counter":
      return [
        ...(BigInt(request.amount ?? 0) === 0n ? [] : ["updatecounter"]),
        ...(request.count === undefined ? [] : ["setcountcounter"]),
        ...(request.capacity === undefined ? [] : ["setcapacitycounter"]),
      ];
    case "list":
      return ["updatelist"];
    case "listAdd":
      return ["addlistvalue"];
    case "listRemove":
      return ["removelistvalue"];
    case "playerCapacity":
      return ["setplayercapacity"];
    case "playerConnect":
      return isOnlyPlayer(TEST_PLAYER, after) ? ["playerconnect"] : [];
    case "playerDisconnect":
      return after.status.players?.ids.length ? [] : ["playerdisconnect"];
    default:
      return [request.kind];
  }
}

export const namesOfQuery = (query: CountQuery, server: GameServerView): string[] =>
  query.call === "isPlayerConnected" && !isOnlyPlayer(query.playerID, server) ? [] : [query.call.toLowerCase()];

export const compareCalls = (expected: ReadonlySet<string>, seen: ReadonlySet<string>) => ({
  missing: [...expected].filter((name) => !seen.has(name)),
  extra: [...seen].filter((name) => !expected.has(name)),
});
