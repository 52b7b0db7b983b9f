// Node's HTTP module. Take its values from here, and only types from "node:http". An `import` reads every export, and
// on Node 26 some of those load the whole of `fetch` and HTTP/2, which costs each process 6 MB.
export const http = process.getBuiltinModule("node:http");
