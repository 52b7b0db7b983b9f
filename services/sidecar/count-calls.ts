// The SDK's calls for counters and lists (beta) and for players (alpha). gRPC and REST both serve these.

import type { Counter, List } from "../../shared/agones/specs.ts";
import { notFound, playersOf } from "../../shared/domain/counts.ts";
import type { CountRequest, SdkCallResult } from "../../shared/domain/sdk-call.ts";
import type { Count, PlayerID } from "../../shared/protos/generated/alpha_pb.ts";
import { Code, RpcError } from "../../shared/rpc/errors.ts";
import type { CancelSignal } from "../../shared/support/async.ts";
import { quote } from "../../shared/support/quote.ts";
import { getOwn } from "../../shared/support/records.ts";
import type { CountQuery, Sdk } from "./sdk.ts";

export const LIST_FIELDS = ["name", "capacity", "values"];

type Named = { name: string };
type ListValue = Named & { value: string };
type CounterUpdate = { counterUpdateRequest?: Named & { count?: bigint; capacity?: bigint; countDiff: bigint } };
type ListUpdate = { list?: Named & { capacity: bigint; values: string[] }; updateMask?: { paths: string[] } };

/** Agones gives all of these as UNKNOWN, so games go by the text. */
export const countError = (text: string): RpcError => new RpcError(Code.Unknown, text);

async function change(sdk: Sdk, request: CountRequest, signal?: CancelSignal): Promise<SdkCallResult> {
  const answer = await sdk.changeCounts(request, signal);
  if (answer.refusal) throw countError(answer.refusal);
  return answer;
}

function counterMessage(name: string, counter: Counter | undefined) {
  if (!counter) throw countError(notFound("counter", name));
  return { name, count: BigInt(counter.count), capacity: BigInt(counter.capacity) };
}

function listMessage(name: string, list: List | undefined) {
  if (!list) throw countError(notFound("list", name));
  return { name, capacity: BigInt(list.capacity), values: list.values };
}

function listRequest({ list, updateMask }: ListUpdate): CountRequest & Named {
  if (!list || !updateMask) throw countError("invalid argument: give a list and an update mask");
  const { name, capacity, values } = list;
  const unknown = updateMask.paths.find((path) => !LIST_FIELDS.includes(path));
  if (unknown !== undefined) {
    throw countError(`invalid argument: the update mask names ${quote(unknown)}; use ${LIST_FIELDS.join(", ")}`);
  }
  // The Node SDK's setListCapacity sends an empty mask, so we infer it. Not for a capacity of 0, which looks like no
  // request at all and would empty the list.
  const meansCapacity = updateMask.paths.length === 0 && capacity !== 0n && values.length === 0;
  return {
    kind: "list",
    name,
    ...((meansCapacity || updateMask.paths.includes("capacity")) && { capacity: String(capacity) }),
    ...(updateMask.paths.includes("values") && { values }),
  };
}

export function betaCalls(sdk: Sdk) {
  const changeList = async (request: CountRequest & Named, signal?: CancelSignal) =>
    listMessage(request.name, (await change(sdk, request, signal)).list);
  return {
    async getCounter({ name }: Named) {
      const { counters } = await sdk.readCounts({ call: "getCounter" });
      return counterMessage(name, getOwn(counters, name));
    },
    async updateCounter({ counterUpdateRequest: update }: CounterUpdate, signal?: CancelSignal) {
      if (!update) throw countError("invalid argument: give a counterUpdateRequest");
      const { name, count, capacity, countDiff } = update;
      const request: CountRequest = {
        kind: "counter",
        name,
        ...(count !== undefined && { count: String(count) }),
        ...(capacity !== undefined && { capacity: String(capacity) }),
        ...(countDiff !== 0n && { amount: String(countDiff) }),
      };
      return counterMessage(name, (await change(sdk, request, signal)).counter);
    },
    async getList({ name }: Named) {
      const { lists } = await sdk.readCounts({ call: "getList" });
      return listMessage(name, getOwn(lists, name));
    },
    updateList: async (update: ListUpdate, signal?: CancelSignal) => changeList(listRequest(update), signal),
    addListValue: ({ name, value }: ListValue, signal?: CancelSignal) =>
      changeList({ kind: "listAdd", name, value }, signal),
    removeListValue: ({ name, value }: ListValue, signal?: CancelSignal) =>
      changeList({ kind: "listRemove", name, value }, signal),
  };
}

export function alphaCalls(sdk: Sdk) {
  const players = async (query: CountQuery) => playersOf(await sdk.readCounts(query));
  const connectOrDisconnect =
    (kind: "playerConnect" | "playerDisconnect") =>
    async ({ playerID }: PlayerID, signal?: CancelSignal) => ({
      bool: (await change(sdk, { kind, value: playerID }, signal)).changed === true,
    });
  return {
    playerConnect: connectOrDisconnect("playerConnect"),
    playerDisconnect: connectOrDisconnect("playerDisconnect"),
    async setPlayerCapacity({ count }: Count, signal?: CancelSignal) {
      await change(sdk, { kind: "playerCapacity", capacity: String(count) }, signal);
      return {};
    },
    async getPlayerCapacity() {
      const { capacity } = await players({ call: "getPlayerCapacity" });
      return { count: BigInt(capacity) };
    },
    async getPlayerCount() {
      const { ids } = await players({ call: "getPlayerCount" });
      return { count: BigInt(ids.length) };
    },
    async isPlayerConnected({ playerID }: Pick<PlayerID, "playerID">) {
      const { ids } = await players({ call: "isPlayerConnected", playerID });
      return { bool: ids.includes(playerID) };
    },
    async getConnectedPlayers() {
      const { ids } = await players({ call: "getConnectedPlayers" });
      return { list: ids };
    },
  };
}
