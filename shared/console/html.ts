// The console as one page, for the api to serve and for a post-mortem file.
import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import type { PostMortem } from "./query.ts";

const ICON = `data:image/svg+xml,${encodeURIComponent(
  '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16"><rect width="16" height="16" rx="4" fill="#2563eb"/><path d="M3 5h7M6 8h7M3 11h5" stroke="#fff" stroke-width="2" stroke-linecap="round"/></svg>',
)}`;

const readBundle = (name: string) => readFile(new URL(`../../services/tools/console/${name}`, import.meta.url), "utf8");
const hashSource = (text: string): string => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;

/** JSON in printable ASCII and without `<`, which no parser or editor can take for anything else. */
const escapedJson = (value: unknown): string =>
  JSON.stringify(value).replace(/[^ -~]|[<>&]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** `policy` is the page's Content Security Policy. It allows the page's own script and style, and calls to its api. */
export async function consolePage(postMortem?: PostMortem): Promise<{ html: string; policy: string }> {
  const [script, style] = await Promise.all([readBundle("bundle.js"), readBundle("bundle.css")]);
  const policy = [
    "default-src 'none'",
    `script-src ${hashSource(script)}`,
    `style-src ${hashSource(style)}`,
    "img-src data:",
    `connect-src ${postMortem ? "'none'" : "'self'"}`,
    "base-uri 'none'",
    "form-action 'none'",
    "require-trusted-types-for 'script'",
  ].join("; ");
  const html = `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="referrer" content="no-referrer">
<title>Matchyard</title>
<link rel="icon" href="${ICON}">
<style>${style}</style>
</head>
<body>
<noscript>The Matchyard console needs JavaScript.</noscript>
${postMortem ? `<script type="application/json" id="post-mortem">${escapedJson(postMortem)}</script>` : ""}
<script>${script}</script>
</body>
</html>
`;
  return { html, policy };
}
