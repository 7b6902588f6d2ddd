// Tells each visitor how many requests ratelimiter has left for them.
const Redis = require("ioredis");
const Limiter = require("ratelimiter");

const limiter = new Limiter({ id: "visitor", max: 10, db: new Redis(process.env.REDIS_URL) });

require("node:http")
  .createServer(({ method }, response) => {
    if (method === "POST") limiter.get((_, { remaining }) => response.end(String(remaining)));
    else response.end();
  })
  .listen(process.env.PORT, "127.0.0.1");
