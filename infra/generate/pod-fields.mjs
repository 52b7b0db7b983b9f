// Derives shared/agones/pod-fields.ts from the Kubernetes client's models, which are too heavy to load at run time.
import { readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

const MODELS = join(dirname(createRequire(import.meta.url).resolve("@kubernetes/client-node")), "gen", "models");
const SCALARS = { string: "string", boolean: "boolean", Date: "string", any: "object", IntOrString: "intOrString" };

/** The models give quantities as plain strings, but Kubernetes takes numbers too. */
const QUANTITY_FIELDS = ["limits", "requests", "overhead", "sizeLimit", "divisor"];

function notation(type, { baseName, format }, refer) {
  const item = /^Array<(.+)>$/.exec(type)?.[1];
  if (item) return `${notation(item, { baseName, format }, refer)}[]`;
  const value = /^\{ \[key: string\]: (.+); \}$/.exec(type)?.[1];
  if (value) return `${notation(value, { baseName, format }, refer)}{}`;
  if (type === "string" && QUANTITY_FIELDS.includes(baseName)) return "quantity";
  if (type === "number") return format;
  return SCALARS[type] ?? refer(type);
}

export async function derivePodFields() {
  const table = {};
  const models = new Set(["V1PodTemplateSpec"]);
  const refer = (model) => models.add(model) && model.slice("V1".length);
  for (const model of models) {
    const { attributeTypeMap } = (await import(pathToFileURL(join(MODELS, `${model}.js`)).href))[model];
    // Only the declarations say which fields are required.
    const declarations = readFileSync(join(MODELS, `${model}.d.ts`), "utf8");
    const fields = attributeTypeMap.map((field) => {
      const optional = declarations.includes(`'${field.name}'?:`) ? "?" : "";
      return `${field.baseName}${optional}:${notation(field.type, field, refer)}`;
    });
    table[refer(model)] = fields.join(" ");
  }
  return table;
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const header =
    "// Generated from @kubernetes/client-node. To renew: node infra/generate/pod-fields.mjs && npm run format";
  const table = JSON.stringify(await derivePodFields(), undefined, 2);
  const target = new URL("../../shared/agones/pod-fields.ts", import.meta.url);
  writeFileSync(target, `${header}\nexport const POD_FIELDS: Record<string, string> = ${table};\n`);
}
