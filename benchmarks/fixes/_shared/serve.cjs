// Serves routes such as { "GET /price": async (request, response) => "42" }. An error becomes a 500.
module.exports = (routes) =>
  require("node:http")
    .createServer(async (request, response) => {
      const route = routes[`${request.method} ${request.url}`] ?? (() => "up");
      try {
        response.end(String(await route(request, response)));
      } catch (error) {
        console.error(error);
        response.statusCode = 500;
        response.end("failed");
      }
    })
    .listen(process.env.PORT, "127.0.0.1");
