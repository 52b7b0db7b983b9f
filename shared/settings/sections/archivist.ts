import { z } from "zod";
import { value } from "../define.ts";

export const archivist = {
  "archivist.retentionSeconds": value(z.number().positive(), 7 * 24 * 3600, "How much history the log keeps."),
};
