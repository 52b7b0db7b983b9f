import { z } from "zod";
import { integer, map, text } from "../define.ts";

// YAML reads the 7777 of `[./server, --port, 7777]` as a number.
const word = z.union([z.string(), z.number(), z.boolean()]).transform(String);
const command = z.union([z.string().trim().min(1), z.array(word).min(1)], "give a command, as words or as a list");

export const local = {
  "local.directory": text(".matchyard/runtime", "Where the local runtime keeps its nodes, pods and their output."),
  "local.nodes": integer(2, 1, 250, "How many nodes the local runtime has."),
  "local.images": map<string | string[]>(command, {}, "For each image, the command to run: a list, or plain words."),
  "local.startsAtOnce": integer(0, 0, 1_000, "How many pods may be starting at one time. 0 is one for each core."),
  "local.keptPods": integer(50, 0, 10_000, "How many deleted pods keep their output."),
};
