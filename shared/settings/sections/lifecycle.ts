import { z } from "zod";
import { flag, integer, map } from "../define.ts";

const hostPort = z.int().min(1).max(65_535);

export const lifecycle = {
  "gameservers.minPort": integer(7000, 1, 65_535, "The lowest host port of the range `default`."),
  "gameservers.maxPort": integer(8000, 1, 65_535, "The highest."),
  "gameservers.additionalPortRanges": map(z.tuple([hostPort, hostPort]), {}, "Named ranges, each `[min, max]`."),
  "gameservers.maxListItems": integer(1000, 1000, 50_000, "The largest capacity and length of a list in a manifest."),
  "gameservers.logOutput": flag(true, "Whether a crashed game's last output goes into the log. It can hold secrets."),
  "devServers.autoReady": flag(false, "Whether a dev server without `agones.dev/auto-ready` goes to Ready by itself."),
};
