// A real file system that can be filled: a tmpfs in a mount namespace of its own, so nothing is mounted on the machine.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, rmSync, statfsSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { temporaryFolder } from "./folders.ts";

/** The mount lasts as long as this shell's standard input is open. */
const MOUNT_AND_WAIT = 'mount -t tmpfs -o "size=$1m" tmpfs "$2" && echo mounted && read -r _';

/** Any process of this user reaches `path`. The disk goes with the test, after whatever the test starts later. */
export async function smallDisk(megabytes) {
  const folder = temporaryFolder("matchyard-disk-");
  const shell = ["sh", "-c", MOUNT_AND_WAIT, "sh", String(megabytes), folder];
  const holder = spawn("unshare", ["--user", "--map-root-user", "--mount", ...shell]);
  let complaint = "";
  holder.stderr.on("data", (text) => (complaint += text));
  const ended = once(holder, "close").catch((error) => (complaint = error.message));
  await new Promise((resolve, reject) => {
    holder.stdout.once("data", resolve);
    ended.then(() => reject(new Error(`a small disk needs Linux with user namespaces: ${complaint}`)));
  });
  onTestFinished(async () => {
    holder.stdin.end();
    await ended;
  });
  const path = `/proc/${holder.pid}/root${folder}`;
  const ballast = join(path, "ballast");
  return {
    path,
    /** Takes all the room there is but `spareBytes`. */
    fill(spareBytes = 0) {
      const { bavail, bsize } = statfsSync(path);
      if (spareBytes > 0) appendFileSync(ballast, Buffer.alloc(bavail * bsize - spareBytes));
      else expect(() => appendFileSync(ballast, Buffer.alloc(megabytes * 2 ** 20 + 1))).toThrow("ENOSPC");
    },
    makeRoom: () => rmSync(ballast, { force: true }),
  };
}
