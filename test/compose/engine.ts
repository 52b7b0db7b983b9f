// What stands between a stack and the real engine in docker.test.ts: a switch for its API, and a registry.
import { createHash } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer as createHttpServer } from "node:http";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { docker, env } from "./stack.ts";

/** Passes the engine's API on at `host`, except between `cut` and `restore`. */
export async function engineProxy(folder) {
  const path = join(folder, "engine.sock");
  const engine = env.DOCKER_HOST?.replace("unix://", "") ?? "/var/run/docker.sock";
  const sockets = new Set();
  const server = createServer((socket) => {
    sockets.add(socket);
    pipeline(socket, connect(engine), socket, () => sockets.delete(socket));
  });
  const restore = () => once(server.listen(path), "listening");
  await restore();
  return {
    host: `unix://${path}`,
    restore,
    cut() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}

const describeBlob = (type, bytes) => ({
  mediaType: `application/vnd.docker.${type}`,
  size: bytes.length,
  digest: `sha256:${createHash("sha256").update(bytes).digest("hex")}`,
});

/** Serves the files of `natsImage` as `public`, once `release` is called, and refuses every other name. */
export async function startRegistry(folder, natsImage) {
  const container = (await docker("create", natsImage)).trim();
  await docker("export", "-o", join(folder, "layer.tar"), container);
  await docker("rm", container);
  const layerBytes = readFileSync(join(folder, "layer.tar"));
  const layer = describeBlob("image.rootfs.diff.tar.gzip", layerBytes);
  const configBytes = Buffer.from(
    JSON.stringify({
      architecture: process.arch === "x64" ? "amd64" : process.arch,
      os: "linux",
      config: { Entrypoint: ["nats-server"], Env: ["PATH=/usr/local/bin:/bin"] },
      rootfs: { type: "layers", diff_ids: [layer.digest] },
    }),
  );
  const config = describeBlob("container.image.v1+json", configBytes);
  const mediaType = "application/vnd.docker.distribution.manifest.v2+json";
  const manifest = JSON.stringify({ schemaVersion: 2, mediaType, config, layers: [layer] });

  let release;
  const released = new Promise((resolve) => {
    release = resolve;
  });
  const requests = [];
  const server = createHttpServer(async ({ method, url }, response) => {
    requests.push(`${method} ${url}`);
    if (url === "/v2/") return response.end("{}");
    if (!url.startsWith("/v2/public/")) {
      const errors = [{ code: "DENIED", message: "requested access to the resource is denied" }];
      return response.writeHead(403, { "content-type": "application/json" }).end(JSON.stringify({ errors }));
    }
    if (url.includes("/manifests/")) return response.setHeader("content-type", mediaType).end(manifest);
    if (url.endsWith(config.digest)) return response.end(configBytes);
    await released;
    response.end(layerBytes);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const stop = () => {
    server.close();
    server.closeAllConnections();
  };
  return { address: `127.0.0.1:${server.address().port}`, layerDigest: layer.digest, requests, release, stop };
}
