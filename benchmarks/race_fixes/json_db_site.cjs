// Keeps notes in node-json-db.
const { Config, JsonDB } = require("node-json-db");

const db = new JsonDB(new Config(process.env.NOTES));

async function answer({ method, url }) {
  if (method === "POST") await db.push(url, true);
  return url === "/all" ? Object.keys(await db.getData("/")).length : "";
}

require("node:http")
  .createServer(async (request, response) => response.end(String(await answer(request))))
  .listen(process.env.PORT, "127.0.0.1");
