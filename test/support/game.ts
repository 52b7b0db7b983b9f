import { createSocket } from "node:dgram";
import { isIPv6 } from "node:net";
import { fileURLToPath } from "node:url";

export const GAME = fileURLToPath(new URL("../../dist/infra/example/game.js", import.meta.url));

/** Sends a command to the example game, again on silence, and resolves with its answer, trimmed. */
export async function say(address, port, text, { tries = 15, resendMs = 2_000 } = {}) {
  const socket = createSocket(isIPv6(address) ? "udp6" : "udp4");
  let timer;
  try {
    return await new Promise<string>((resolve, reject) => {
      socket.on("message", (answer) => resolve(answer.toString().trim())).on("error", reject);
      const send = (left) => {
        if (left === 0) return reject(new Error(`${address}:${port} did not answer ${text}`));
        socket.send(text, port, address);
        timer = setTimeout(send, resendMs, left - 1);
      };
      send(tries);
    });
  } finally {
    clearTimeout(timer);
    socket.close();
  }
}
