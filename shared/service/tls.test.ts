import { once } from "node:events";
import { connect, createServer } from "node:tls";
import { pino } from "pino";
import { expect, onTestFinished, test } from "vitest";
import { authority, mountPair, mountSecret } from "../../test/support/certificates.ts";
import { temporaryFolder } from "../../test/support/folders.ts";
import { FailingWork } from "./failing-work.ts";
import { watchTls } from "./tls.ts";

const ca = await authority();
const eventually = (read) => expect.poll(read, { timeout: 30_000 });

async function serve(directory, caDirectory = undefined) {
  const lines = [];
  const logger = pino({}, { write: (line) => lines.push(JSON.parse(line)) });
  const clientCas = caDirectory && { directory: caDirectory, setting: "x.cas" };
  const failing = new FailingWork({ monotonic: () => failing.failures * 10_000 });
  const tls = await watchTls({ directory, setting: "x.tls", clientCas, logger, failing, intervalMs: 10 });
  const server = createServer({ ...tls.options, requestCert: true, rejectUnauthorized: false }, (socket) =>
    socket.end(String(socket.authorized)),
  );
  tls.attach(server);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    tls.stop();
    server.close();
  });
  async function visit(client = {}) {
    const socket = connect({ host: "127.0.0.1", port: server.address().port, ca: ca.cert, ...client });
    await once(socket, "secureConnect");
    const name = socket.getPeerCertificate().subject.CN;
    return { name, trusted: (await socket.toArray()).join("") === "true" };
  }
  return { visit, failing, warnings: () => lines.filter(({ level }) => level === 40) };
}

test("a replaced pair is served, and a broken one leaves the old in use", async () => {
  const [first, second, third] = await Promise.all(["first", "second", "third"].map((name) => ca.issue(name)));
  const directory = mountPair(temporaryFolder(), first);
  const { visit, failing, warnings } = await serve(directory);
  expect(await visit()).toMatchObject({ name: "first" });
  mountPair(directory, second);
  await eventually(visit).toMatchObject({ name: "second" });
  const earlier = warnings().length;
  mountPair(directory, { cert: third.cert, key: "" });
  await eventually(() => warnings().slice(earlier)).toContainEqual(
    expect.objectContaining({ cause: "tls.key is empty" }),
  );
  expect(await visit()).toMatchObject({ name: "second" });
  await eventually(() => failing.complaints.join()).toMatch(/^reloading the certificates of x.tls .*tls.key is empty$/);
  mountPair(directory, third);
  await eventually(visit).toMatchObject({ name: "third" });
  expect(failing.complaints).toEqual([]);
});

test("client CAs come and go, and a broken file is skipped", async () => {
  const other = await authority("other");
  const [ours, theirs] = await Promise.all([ca.issue(), other.issue()]);
  const cas = mountSecret(temporaryFolder(), { "a.crt": ca.cert, "broken.pem": "nonsense", "b.txt": other.cert });
  const { visit, warnings } = await serve(mountPair(temporaryFolder(), ours), cas);
  const trusted = async () => [(await visit(ours)).trusted, (await visit(theirs)).trusted];
  expect(await trusted()).toEqual([true, false]);
  expect(warnings()).toMatchObject([{ path: `${cas}/broken.pem`, msg: "a client CA file is skipped" }]);
  mountSecret(cas, { "b.pem": other.cert });
  await eventually(trusted).toEqual([false, true]);
  mountSecret(cas, {});
  await eventually(trusted).toEqual([false, false]);
});

test("an unusable folder at the start names the cause and the setting", async () => {
  const [one, two] = await Promise.all([ca.issue(), ca.issue()]);
  await expect(serve(temporaryFolder())).rejects.toThrow(/tls.crt and tls.key in .*ENOENT.*check x.tls/);
  await expect(serve(mountPair(temporaryFolder(), { ...one, key: two.key }))).rejects.toThrow(/mismatch.*x.tls/);
  const directory = mountPair(temporaryFolder(), one);
  await expect(serve(directory, `${directory}/absent`)).rejects.toThrow(/client CAs in .*ENOENT.*check x.cas/);
});
