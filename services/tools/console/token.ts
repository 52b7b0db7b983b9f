/** The token of a sign-in link, wherever in the text that stands. It is empty if the link was cut short. */
export function tokenOfLink(text: string): string | undefined {
  const encoded = /#token=([^&\s"<>]*)/.exec(text)?.[1];
  try {
    return encoded && decodeURIComponent(encoded);
  } catch {
    // A link that was put together by hand.
    return encoded;
  }
}

/** The token in what was pasted: a token, a sign-in link, or a header's value. Empty for a link that has none. */
export function pastedToken(text: string): string {
  const trimmed = text.trim();
  return tokenOfLink(trimmed) ?? (/^https?:\/\//i.test(trimmed) ? "" : trimmed.replace(/^Bearer +/i, ""));
}
