// What `npm run docs` runs.
import { mkdirSync, writeFileSync } from "node:fs";
import { referencePages } from "./reference.ts";

// The path is relative to the built file, under dist/.
const folder = new URL("../../../docs/reference/", import.meta.url);
mkdirSync(folder, { recursive: true });
for (const [name, text] of Object.entries(referencePages())) writeFileSync(new URL(name, folder), text);
