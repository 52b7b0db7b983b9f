import { createSocket } from "node:dgram";
import { isIPv6 } from "node:net";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";

export const GAME = fileURLToPath(new URL("../../dist/infra/example/game.js", import.meta.url));

/** A game on Agones's own SDK for Node, as one script that needs no packages, since the image does not have that SDK. */
export async function bundleNodeSdkGame() {
  const { build } = await import("esbuild");
  const entry = fileURLToPath(new URL("node-sdk-game.cjs", import.meta.url));
  const result = await build({ entryPoints: [entry], bundle: true, minify: true, platform: "node", write: false });
  // The bundle is larger than a ConfigMap may be, so the script holds it compressed.
  const packed = gzipSync(result.outputFiles[0].contents).toString("base64");
  return `eval(String(require("node:zlib").gunzipSync(Buffer.from("${packed}", "base64"))));`;
}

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
