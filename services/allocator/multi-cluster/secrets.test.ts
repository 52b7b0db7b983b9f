import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { DEFAULT_SETTINGS } from "../../../shared/settings/settings.ts";
import { temporaryFolder } from "../../../test/support/folders.ts";
import { Secrets } from "./secrets.ts";

test("a Secret is read from Kubernetes on demand, and again once its time is up", async () => {
  const paths = [];
  const api = createServer(({ url }, response) => {
    const data = { "tls.crt": btoa(`cert ${paths.push(url)}`), "tls.key": btoa("key"), "ca.crt": btoa("ca") };
    if (url.endsWith("/east")) response.end(JSON.stringify({ data }));
    else response.writeHead(403).end(JSON.stringify({ message: "forbidden" }));
  }).listen(0, "127.0.0.1");
  await once(api, "listening");
  const file = join(temporaryFolder(), "kubeconfig");
  const cluster = { server: `http://127.0.0.1:${api.address().port}`, "insecure-skip-tls-verify": true };
  const contexts = [{ name: "test", context: { cluster: "test" } }];
  writeFileSync(file, JSON.stringify({ clusters: [{ name: "test", cluster }], contexts, "current-context": "test" }));
  let now = 0;
  const secrets = new Secrets({
    settings: { ...DEFAULT_SETTINGS, "kube.config": file },
    clock: { monotonic: () => now },
  });
  onTestFinished(() => {
    secrets.stop();
    api.close();
  });

  expect(await secrets.credentials("games", "east", btoa("own"))).toEqual({
    cert: "cert 1",
    key: "key",
    ca: ["own", "ca"],
  });
  expect((await secrets.credentials("games", "east")).cert).toBe("cert 1");
  now = DEFAULT_SETTINGS["multiCluster.secretCacheMs"];
  expect((await secrets.credentials("games", "east")).cert).toBe("cert 2");
  await expect(secrets.credentials("..", "east")).rejects.toThrow("not a valid name");
  expect(paths).toEqual(Array(2).fill("/api/v1/namespaces/games/secrets/east"));
  await expect(secrets.credentials("games", "west")).rejects.toThrow('Secret "games/west": forbidden');
}, 30_000);
