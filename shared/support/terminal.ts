/** Control characters, line separators, and the marks that reorder text. */
const CONTROL_CHARACTERS = /[\p{Cc}\u2028\u2029\p{Bidi_Control}]/gu;

const jsonEscape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;

/** Gives one line that cannot control a terminal. The escapes are JSON's, so a line of JSON keeps its value. */
export const escapeControls = (text: string): string => text.replace(CONTROL_CHARACTERS, jsonEscape);

/** The same, but it keeps line breaks. */
export const escapeControlsInLines = (text: string): string => text.split("\n").map(escapeControls).join("\n");
