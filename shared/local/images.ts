// What the local runtime can run. It logs the names of the images that it knows, so that the api can warn about a
// manifest as soon as it is applied.
import { z } from "zod";
import type { Container, PodTemplate } from "../agones/specs.ts";
import { definePolicy } from "../domain/policy.ts";
import type { StateView } from "../domain/state.ts";
import { containerSettings } from "./container-settings.ts";

export const EXAMPLE_IMAGE = "matchyard/example-game";

export const localImagesPolicy = definePolicy(
  "local-images",
  // Release 0.1 has only processes, and logs no driver.
  z.object({ images: z.array(z.string()), driver: z.string().default("process") }),
);

/** The fields of its own pod that a container can ask for in `valueFrom.fieldRef`. */
const POD_FIELD =
  /^(metadata\.(name|namespace|uid|(labels|annotations)\['.+'\])|spec\.nodeName|status\.(pod|host)IPs?)$/;
const fieldRefSchema = z.object({ fieldRef: z.object({ fieldPath: z.string().regex(POD_FIELD) }) });

/** The path that a variable's `valueFrom` names, if it is one that the local runtime can fill in. */
export const podFieldOf = (valueFrom: unknown): string | undefined =>
  fieldRefSchema.safeParse(valueFrom).data?.fieldRef.fieldPath;

/** Which of `known` stands for an image: itself, or else its name without digest and tag. */
export function matchImage(known: readonly string[], image = ""): string | undefined {
  const withoutDigest = image.split("@")[0] ?? "";
  const withoutTag = withoutDigest.replace(/:[^:/]*$/, "");
  return [image, withoutDigest, withoutTag].find((name) => known.includes(name));
}

/**
 * The driver for a game's container, under the setting `local.driver` and with these images mapped to commands.
 * Undefined if that depends on whether the container's command is on the runtime's machine.
 */
export function driverByManifest(
  { image, command }: Container,
  setting: string,
  mapped: readonly string[],
): "process" | "docker" | undefined {
  // The example's image is only a name. Whatever a registry has under it is not ours.
  if (setting === "process" || !image || matchImage([EXAMPLE_IMAGE], image)) return "process";
  if (setting === "docker") return "docker";
  if (matchImage(mapped, image)) return "process";
  return command?.length ? undefined : "docker";
}

export function noCommandMessage({ name, image = "" }: Container): string {
  // The image goes into a command that the user may paste into a shell.
  const shown = /^[\w./:@-]+$/.test(image) ? image : "IMAGE";
  return (
    `container ${JSON.stringify(name)} has no command, and the local runtime is to run it as a process: ` +
    `set \`command\` on the container, as in command: ["./my-server"], or map its image in \`local.images\`, ` +
    `as in --set 'local.images.${shown}=./my-server'`
  );
}

/** What the local runtime leaves out of a pod whose game container is `game`. */
export function omissions({ spec }: PodTemplate, game: Container): string[] {
  const omitted: string[] = [];
  for (const { name } of [...(spec.initContainers ?? []), ...spec.containers]) {
    if (name === game.name) continue;
    omitted.push(`container ${JSON.stringify(name)} is not run: the local runtime runs only the game's`);
  }
  for (const { name, valueFrom } of game.env ?? []) {
    if (!valueFrom || podFieldOf(valueFrom)) continue;
    omitted.push(`variable ${JSON.stringify(name)} is not set: the local runtime lacks its valueFrom`);
  }
  if (game.envFrom) omitted.push("envFrom is ignored: the local runtime has no ConfigMaps or Secrets");
  return omitted;
}

/**
 * What the local runtime will refuse or leave out of a pod, if this log has a local runtime. `gameContainer` is the
 * GameServer's `spec.container`. Without it, the game is taken to be the first container that can run.
 */
export function commandWarnings(state: StateView, template: PodTemplate, gameContainer?: string): string[] {
  const policy = localImagesPolicy.of(state);
  if (!policy) return [];
  const { images, driver } = policy;
  const { containers } = template.spec;
  const canRun = ({ command, image }: Container) => Boolean(command?.length) || matchImage(images, image) !== undefined;
  const game = containers.find(({ name }) => name === gameContainer) ?? containers.find(canRun) ?? containers[0];
  if (!game) return [];
  const omitted = omissions(template, game);
  if (driverByManifest(game, driver, images) === "docker")
    return [...omitted, ...containerSettings(template, game).omitted];
  return canRun(game) ? omitted : [noCommandMessage(game), ...omitted];
}
