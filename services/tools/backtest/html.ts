// A back-test's report as one page that needs nothing else.
import { hash } from "node:crypto";
import { readFile } from "node:fs/promises";
import type { Report } from "./results.ts";

const readBundle = (name: string) => readFile(new URL(`./page/${name}`, import.meta.url), "utf8");
const allowed = (text: string): string => `'sha256-${hash("sha256", text, "base64")}'`;

export async function reportPage(report: Report): Promise<string> {
  const [script, style] = await Promise.all([readBundle("bundle.js"), readBundle("bundle.css")]);
  const policy = `default-src 'none'; script-src ${allowed(script)}; style-src ${allowed(style)}; base-uri 'none'`;
  // Without `<`, no name can end the element that holds the data.
  const data = JSON.stringify(report).replaceAll("<", "\\u003c");
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<title>Matchyard back-test</title>
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>${style}</style>
</head>
<body>
<noscript>This report needs JavaScript.</noscript>
<script type="application/json" id="report">${data}</script>
<script>${script}</script>
</body>
</html>
`;
}
