import type { GameServerAllocation } from "../../../../shared/agones/allocation.ts";
import { kindNamed } from "../../../../shared/domain/view-kinds.ts";
import type { View } from "../../../../shared/domain/views.ts";
import { parseDocuments } from "../../../../shared/support/documents.ts";
import { UserError } from "../../../../shared/support/errors.ts";
import { isRecord, stringifyJson } from "../../../../shared/support/json.ts";
import type { ApplyResponse } from "../../../api/routes/changes.ts";
import { ApiError, ConnectionError, requestJson } from "../client.ts";
import { findStack, type GlobalOptions, type Stack } from "../endpoints.ts";
import { readUserFiles, type UserFile } from "../files.ts";
import { parseDataFormat } from "../formats/format.ts";
import { note, print, say } from "../output.ts";
import { throwIfAny } from "../selection.ts";
import { qualifiedName } from "../targets.ts";
import { type DryRunFlag, isDryRun, isInvalidFile, noteWarnings } from "./apply.ts";

interface CreateOptions extends GlobalOptions {
  filename: string[];
  selector?: string;
  dryRun?: DryRunFlag;
  output?: string;
}

type Report = (name: string, object: unknown) => Promise<void>;

const isAllocation = (value: unknown): boolean => isRecord(value) && value.kind === "GameServerAllocation";

/** A file's GameServerAllocations, and the rest of it. The rest keeps the numbers of its documents, for messages. */
function splitFile({ bytes, fileName }: UserFile): { allocations: unknown[]; resources?: Buffer } {
  const documents = parseDocuments(bytes, fileName);
  const allocations = documents.map(({ value }) => value).filter(isAllocation);
  if (allocations.length === 0) return { allocations, resources: bytes };
  if (allocations.length === documents.length) return { allocations };
  const texts: string[] = [];
  for (const { number, value } of documents) texts[number - 1] = isAllocation(value) ? "" : stringifyJson(value);
  return { allocations, resources: Buffer.from(Array.from(texts, (text = "") => `---\n${text}\n`).join("")) };
}

async function createResources(stack: Stack, file: UserFile, options: CreateOptions, report: Report): Promise<void> {
  const { fileName, bytes: body } = file;
  const query = {
    fileName,
    namespace: options.namespace,
    labelSelector: options.selector,
    dryRun: isDryRun(options.dryRun),
  };
  const response = await requestJson<ApplyResponse & { objects: (View | null)[] }>(stack, "create", {
    method: "POST",
    query,
    body,
  });
  noteWarnings(response, fileName);
  for (const [index, { kind, name }] of response.applied.entries()) {
    await report(qualifiedName({ kind: kindNamed(kind), name }), response.objects[index]);
  }
}

/** As with kubectl, finding no server is not an error: the object's state says so. */
async function createAllocation(stack: Stack, allocation: GameServerAllocation, dryRun: boolean, report: Report) {
  const { readAllocationOptions, requestAllocation } = await import("./allocate.ts");
  const options = readAllocationOptions({}, allocation);
  const { result, why } = dryRun
    ? { result: allocation, why: undefined }
    : await requestAllocation(stack, allocation, options);
  if (why) note(`Warning: no server was allocated: ${why}`);
  await report(`gameserverallocation.allocation.agones.dev/${result.metadata.name ?? "<unknown>"}`, result);
}

async function createFile(stack: Stack, file: UserFile, options: CreateOptions, report: Report): Promise<void> {
  const { allocations, resources } = splitFile(file);
  const requests: GameServerAllocation[] = [];
  for (const object of allocations) {
    if (options.selector !== undefined)
      throw new UserError(`${file.fileName}: -l cannot select a GameServerAllocation`);
    const { validateAllocation } = await import("./allocate.ts");
    requests.push(validateAllocation(object, options.namespace, `${file.fileName}: `));
  }
  if (resources) await createResources(stack, { ...file, bytes: resources }, options, report);
  for (const request of requests) await createAllocation(stack, request, isDryRun(options.dryRun), report);
}

/** Whether the fault lies in the file, and not in the stack. */
function isFaultOfFile(error: unknown): error is UserError {
  if (error instanceof ApiError) return error.status === 409 || isInvalidFile(error);
  return error instanceof UserError && !(error instanceof ConnectionError);
}

export async function create(options: CreateOptions): Promise<void> {
  const { filename, output, dryRun } = options;
  const format = await parseDataFormat(output);
  let count = 0;
  const report: Report = async (name, object) => {
    count += 1;
    if (output === "yaml" && count > 1) await print("---");
    if (format) await format.printValue(object);
    else say(output === "name" ? name : `${name} created${isDryRun(dryRun) ? " (dry run)" : ""}`);
  };
  const stack = await findStack(options);
  const refusals: string[] = [];
  for (const file of await readUserFiles(filename)) {
    try {
      await createFile(stack, file, options, report);
    } catch (error) {
      if (!isFaultOfFile(error)) throw error;
      refusals.push(error.message);
    }
  }
  throwIfAny(refusals);
  if (count === 0) throw new UserError("no objects passed to create");
}
