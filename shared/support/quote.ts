// Makes text from outside safe to show in a message or on a terminal.

const LONGEST_QUOTE = 80;

/** Spells out control characters and invisible ones, such as a no-break space pasted from a web page. */
export const escapeInvisible = (text: string): string =>
  text.replace(/(?! )[\p{C}\p{Z}]/gu, (character) => `\\u${character.codePointAt(0)?.toString(16).padStart(4, "0")}`);

/** A user's text as an error message may show it: short, in quotes, and harmless to a terminal. */
export function quote(text: string): string {
  const ellipsis = text.length > LONGEST_QUOTE ? "..." : "";
  return `"${escapeInvisible(text.slice(0, LONGEST_QUOTE))}${ellipsis}"`;
}

/** Control characters, line separators, and the marks that reorder text. */
const CONTROL_CHARACTERS = /[\p{Cc}\u2028\u2029\p{Bidi_Control}]/gu;

const jsonEscape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;

/** Gives one line that cannot control a terminal. The escapes are JSON's, so a line of JSON keeps its value. */
export const escapeControls = (text: string): string => text.replace(CONTROL_CHARACTERS, jsonEscape);

/** The same, but it keeps line breaks. */
export const escapeControlsInLines = (text: string): string => text.split("\n").map(escapeControls).join("\n");
