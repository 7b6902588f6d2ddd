// DevTools has no stack for an EventSource, which connects later. So this, in the app's own world, tells of each one.
(() => {
  const tell = globalThis.proofkitOpens;
  if (!tell || !delete globalThis.proofkitOpens) return;

  const described = (site) => ({
    functionName: site.getFunctionName() ?? "",
    url: site.getScriptNameOrSourceURL() ?? "",
    lineNumber: site.getLineNumber() - 1,
    columnNumber: site.getColumnNumber() - 1,
  });

  function construct(original, given, target) {
    const [source, holder, { prepareStackTrace }] = [Reflect.construct(original, given, target), {}, Error];
    Reflect.set(Error, "prepareStackTrace", (_, sites) => sites.map(described));
    Error.captureStackTrace(holder, construct);
    const { stack } = holder;
    Reflect.set(Error, "prepareStackTrace", prepareStackTrace);
    if (Array.isArray(stack)) tell(JSON.stringify({ kind: "stream", value: [source.url, stack] }));
    return source;
  }

  globalThis.EventSource = new Proxy(EventSource, { construct });
})();
