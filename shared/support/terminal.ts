/** Control characters, line separators, and the marks that reorder text. */
const UNSAFE = /[\p{Cc}\u2028\u2029\p{Bidi_Control}]/gu;

const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;

/** One line that a terminal only shows. The escapes are JSON's, so a line of JSON keeps its value. */
export const escapeControls = (text: string): string => text.replace(UNSAFE, escaped);

/** The same for text whose line breaks are meant. */
export const escapeControlsInLines = (text: string): string => text.split("\n").map(escapeControls).join("\n");
