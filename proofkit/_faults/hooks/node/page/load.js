// The hook of a page or a worker. server.cjs fills in the modules, and appends this to each script that it patches.
function __proofkitLoad() {
  if (globalThis.__proofkit) return globalThis.__proofkit;
  const modules = MODULES;
  const loaded = {};
  function require(name) {
    if (!loaded[name]) modules[name]((loaded[name] = {}), require);
    return loaded[name].exports;
  }
  const hook = new (require("./point.cjs").Hook)(require("./config.cjs").aims);
  return Object.defineProperty(globalThis, "__proofkit", { value: hook }).__proofkit;
}
