// The service that the apps call: a price, and a catalogue of 40,000 bytes that is streamed in chunks.
require("./serve.cjs")({
  "GET /price": () => 42,
  "GET /catalogue": (request, response) => {
    response.write("lamp,42\n".repeat(2500));
    return "desk,99\n".repeat(2500);
  },
}).keepAliveTimeout = 60_000;
