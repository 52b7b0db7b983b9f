import { expect, test } from "vitest";
import { CommitTooLargeError, OutcomeUnknownError, OverloadedError } from "../log/errors.ts";
import { CounterUpdateRequestSchema } from "../protos/generated/beta_pb.ts";
import { GameServerSchema } from "../protos/generated/sdk_pb.ts";
import { Code, RpcError, toRpcError } from "./errors.ts";
import { messageFromJson, messageToJson, parseJson } from "./json.ts";

test("an int64 comes in exactly, as a number or as text", () => {
  const json = parseJson('{"count":9223372036854775807,"capacity":"9007199254740993","countDiff":-9007199254740993}');
  expect(messageFromJson(CounterUpdateRequestSchema, json)).toMatchObject({
    count: 2n ** 63n - 1n,
    capacity: 2n ** 53n + 1n,
    countDiff: -(2n ** 53n + 1n),
  });
});

test.each(["{", "[]", '{"count":9223372036854775808}', '{"count":1.5}', '{"name":1}', '{"__proto__":"x"}'])(
  "%s is an invalid argument",
  (text) => {
    expect(() => messageFromJson(CounterUpdateRequestSchema, parseJson(text))).toThrow(
      expect.objectContaining({ code: Code.InvalidArgument, httpStatus: 400 }),
    );
  },
);

test("every field goes out under its proto name, and an absent message as null", () => {
  expect(messageToJson(GameServerSchema, { status: { counters: { rooms: { capacity: 5n } } } })).toEqual({
    object_meta: null,
    spec: null,
    status: {
      state: "",
      address: "",
      addresses: [],
      ports: [],
      players: null,
      counters: { rooms: { count: "0", capacity: "5" } },
      lists: {},
    },
  });
});

test.each([
  [new OverloadedError("overloaded"), 14, 503],
  [new OutcomeUnknownError("unknown"), 4, 504],
  [new CommitTooLargeError("too large"), 3, 400],
  [new TypeError("a bug"), 13, 500],
  [new RpcError(Code.Invalid, "invalid"), 422, 500],
])("%s has code %i and status %i", (error, code, httpStatus) => {
  expect(toRpcError(error)).toMatchObject({ code, httpStatus, message: error.message });
});

test("any message fits in a gRPC header", () => {
  expect(encodeURI(new RpcError(Code.Unknown, `\ud800${"é".repeat(10_000)}`).message).length).toBeLessThan(8_000);
});
