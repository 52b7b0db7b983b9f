// A user's game, which shares no code with Matchyard and calls the SDK over HTTP.
const socket = require("node:dgram").createSocket("udp4");
const sdk = (path) =>
  fetch(`http://127.0.0.1:${process.env.AGONES_SDK_HTTP_PORT}/${path}`, { method: "POST", body: "{}" });

socket.on("message", (text, { port, address }) => socket.send(`my game heard ${text}`, port, address));
socket.bind(Number(process.env.PORT), "0.0.0.0", () => sdk("ready"));
setInterval(() => sdk("health"), 1_000);
