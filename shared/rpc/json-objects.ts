// Go's JSON decoder reads one value and stops. What follows is the next value of a stream, or is never looked at.
const [QUOTE, BACKSLASH, OPEN, CLOSE] = Buffer.from('"\\{}');

/** How many bytes there are up to the end of the first JSON object. Nothing if none ends here. */
export function endOfObject(bytes: Uint8Array): number | undefined {
  let depth = 0;
  let inString = false;
  for (let index = 0; index < bytes.length; index++) {
    const byte = bytes[index];
    if (inString && byte === BACKSLASH) index++;
    else if (byte === QUOTE) inString = !inString;
    else if (inString) continue;
    else if (byte === OPEN) depth++;
    else if (byte === CLOSE && --depth <= 0) return index + 1;
  }
  return undefined;
}
