import { text } from "../define.ts";

export const local = {
  "local.directory": text(".matchyard/runtime", "Where the local runtime keeps its nodes, pods and their output."),
};
