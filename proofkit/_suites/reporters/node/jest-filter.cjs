// Jest's --filter. A file named on its command line would be taken for a pattern.
const { fileOf, wants } = require("./reporter.cjs");

module.exports = async (paths) => {
  const wanted = paths.filter((path) => wants(fileOf(path)));
  return { filtered: [...wanted, ...wanted.map((test) => ({ test }))] }; // for Jest 30, and for those before it
};
