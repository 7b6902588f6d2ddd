// A server that answers 500 when `work` throws.

const http = require("node:http");

function work() {
  return 200;
}

function answer(request, response) {
  try {
    response.statusCode = work();
  } catch {
    response.statusCode = 500;
  }
  response.end();
}

http.createServer(answer).listen(Number(process.env.PORT), "127.0.0.1");
