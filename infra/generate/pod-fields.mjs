// Derives shared/agones/pod-fields.ts from the Kubernetes client's models, which are too heavy to load at run time.
import { readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

const MODELS = join(dirname(createRequire(import.meta.url).resolve("@kubernetes/client-node")), "gen", "models");
const SCALARS = { string: "string", boolean: "boolean", Date: "string", any: "object", IntOrString: "intOrString" };

/** The models give quantities as plain strings, but Kubernetes takes numbers too. */
const QUANTITY_FIELDS = ["limits", "requests", "overhead", "sizeLimit", "divisor"];

/** Writes a field's TypeScript type in the notation that shared/agones/pod-schema.ts reads. */
function notation(type, field, referTo) {
  const itemType = /^Array<(.+)>$/.exec(type)?.[1];
  if (itemType) return `${notation(itemType, field, referTo)}[]`;
  const valueType = /^\{ \[key: string\]: (.+); \}$/.exec(type)?.[1];
  if (valueType) return `${notation(valueType, field, referTo)}{}`;
  if (type === "string" && QUANTITY_FIELDS.includes(field.baseName)) return "quantity";
  if (type === "number") return field.format;
  return SCALARS[type] ?? referTo(type);
}

export async function derivePodFields() {
  const table = {};
  const models = new Set(["V1PodTemplateSpec"]);
  const referTo = (model) => {
    models.add(model);
    return model.slice("V1".length);
  };
  // The loop also visits the models that are added on the way.
  for (const model of models) {
    const module = await import(pathToFileURL(join(MODELS, `${model}.js`)).href);
    const { attributeTypeMap } = module[model];
    // Only the declarations say which fields are required.
    const declarations = readFileSync(join(MODELS, `${model}.d.ts`), "utf8");
    const fields = attributeTypeMap.map((field) => {
      const optional = declarations.includes(`'${field.name}'?:`) ? "?" : "";
      return `${field.baseName}${optional}:${notation(field.type, field, referTo)}`;
    });
    table[referTo(model)] = fields.join(" ");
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
