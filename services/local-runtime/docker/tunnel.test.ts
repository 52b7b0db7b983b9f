import { once } from "node:events";
import { connect, createServer } from "node:net";
import { connect as connectTls } from "node:tls";
import { expect, onTestFinished, test } from "vitest";
import { openPodEnd, RuntimeEnd, tunnelKeyOf } from "./tunnel.ts";

test("connections reach the gateway through each runtime that has the key, and through nobody else", async () => {
  const gateway = createServer((socket) => socket.on("error", () => {}).pipe(socket));
  await once(gateway.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void gateway.close());
  const key = tunnelKeyOf("token");
  const pod = await openPodEnd(key);
  onTestFinished(pod.close);
  const port = await pod.listen(0, "127.0.0.1");

  const pskCallback = () => ({ psk: Buffer.from(tunnelKeyOf("guess"), "hex"), identity: "runtime" });
  const stranger = connectTls({ host: "127.0.0.1", port, ciphers: "PSK", pskCallback, checkServerIdentity() {} });
  await expect(once(stranger, "secureConnect")).rejects.toThrow(/bad record mac|decrypt error/);

  const echo = (text) =>
    new Promise((resolve) => {
      const socket = connect(pod.sidecarPort, "127.0.0.1").on("error", () => {});
      socket.on("close", resolve).on("data", (answer) => {
        resolve(String(answer));
        socket.destroy();
      });
      socket.write(text);
    });
  for (const name of ["first", "second"]) {
    const runtime = new RuntimeEnd({ port, key }, new URL(`http://127.0.0.1:${gateway.address().port}`), () => {});
    onTestFinished(() => runtime.close());
    const echoes = () => Promise.all([echo(name), echo("beside it")]);
    await expect.poll(echoes, { timeout: 30_000 }).toEqual([name, "beside it"]);
    runtime.close();
  }
});
