// The datagrams by which Teeworlds 0.7 tells who is on it. gamedig does not have this protocol.
// A server answers only a sender who has first asked it for a token. The sender has a token of its own too.
import type { PlayerCount } from "./occupancy.ts";

const CONTROL_HEADER = Buffer.from([0x04, 0, 0]);
const CONNECTIONLESS_HEADER = Buffer.from([0x21]);
const NO_TOKEN = Buffer.from([0xff, 0xff, 0xff, 0xff]);
const TOKEN_MESSAGE = Buffer.from([0x05]);
/** The server ignores a shorter request, so that it cannot be used to amplify traffic. */
const TOKEN_REQUEST_BYTES = 520;
const GET_INFO = Buffer.from("\xff\xff\xff\xffgie3\0", "latin1");
const INFO = Buffer.from("\xff\xff\xff\xffinf3", "latin1");
const INFO_OFFSET = 9;
const BOT_FLAG = 2;

export const tokenRequest = (ownToken: Buffer): Buffer =>
  Buffer.concat([CONTROL_HEADER, NO_TOKEN, TOKEN_MESSAGE, ownToken], TOKEN_REQUEST_BYTES);

export function serverTokenIn(datagram: Buffer, ownToken: Buffer): Buffer {
  const start = Buffer.concat([CONTROL_HEADER, ownToken, TOKEN_MESSAGE]);
  if (!datagram.subarray(0, start.length).equals(start)) throw new Error("the reply holds no token");
  return datagram.subarray(start.length, start.length + ownToken.length);
}

export const infoRequest = (serverToken: Buffer, ownToken: Buffer): Buffer =>
  Buffer.concat([CONNECTIONLESS_HEADER, serverToken, ownToken, GET_INFO]);

/** Every read throws if the datagram ends too early. */
function readerOf(datagram: Buffer, start: number) {
  let offset = start;
  const byte = () => datagram.readUInt8(offset++);
  return {
    skipTexts(count: number): void {
      for (let left = count; left > 0; ) if (byte() === 0) left -= 1;
    },
    /** The top bit of a byte says that another follows. The next bit of the first byte is the sign. */
    integer(): number {
      const first = byte();
      let value = first & 0x3f;
      for (let last = first, shift = 6; last & 0x80; shift += 7) {
        last = byte();
        value |= (last & 0x7f) << shift;
      }
      return first & 0x40 ? ~value : value;
    },
  };
}

/** Spectators count, since they take a slot and would notice the end of the match. */
export function playersInInfo(datagram: Buffer): PlayerCount {
  const start = INFO_OFFSET + INFO.length;
  if (!datagram.subarray(INFO_OFFSET, start).equals(INFO)) throw new Error("the reply is no server info");
  const { skipTexts, integer } = readerOf(datagram, start);
  const skipIntegers = (count: number) => Array.from({ length: count }, integer);
  // The request's number; the version, name, host, map and mode; flags, skill, and the players in teams and their limit.
  skipIntegers(1);
  skipTexts(5);
  skipIntegers(4);
  const clients = integer();
  const capacity = Math.max(0, integer());
  let present = 0;
  for (let index = 0; index < clients; index++) {
    // The name and clan; the country and score.
    skipTexts(2);
    skipIntegers(2);
    if ((integer() & BOT_FLAG) === 0) present += 1;
  }
  return { present, capacity };
}
