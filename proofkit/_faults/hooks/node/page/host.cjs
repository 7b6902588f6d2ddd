// What point.cjs needs of the place where it runs, for a page or a worker. It takes the place of ../host.cjs.
//
// A call asks server.cjs whether it fires, by a synchronous request that Chromium hands over before it reaches the
// network. Pausing in the debugger would do without a request, but Chromium drops clicks while a page is paused.
"use strict";

const { address, conditions } = require("./config.cjs");
const { plain } = require("./sites.cjs");

// Taken now, before the app or a test wraps them.
const { Error, MessageChannel, Promise, XMLHttpRequest, fetch, queueMicrotask } = globalThis;
const { open, send } = XMLHttpRequest?.prototype ?? {};
const { parse, stringify } = JSON;
const url = (/^https?:/.test(globalThis.origin) ? globalThis.origin : "http://localhost") + address;
const said = new Set();

function allSites(top) {
  const holder = {};
  const { prepareStackTrace, stackTraceLimit } = Error;
  Reflect.set(Error, "prepareStackTrace", (_, sites) => sites.map(plain));
  Reflect.set(Error, "stackTraceLimit", 200);
  Error.captureStackTrace(holder, top);
  const { stack } = holder;
  Reflect.set(Error, "prepareStackTrace", prepareStackTrace);
  Reflect.set(Error, "stackTraceLimit", stackTraceLimit);
  return Array.isArray(stack) ? stack : []; // only text, where Error is frozen
}

// The hook's text starts with this file. It is a script of its own, or comes after the last line of the app's.
const [first] = allSites();
const callSites = (top) => allSites(top).filter(({ file, at }) => file !== first.file || at[0] < first.at[0]);

async function askLater(message) {
  const answer = await fetch(url, { method: "POST", body: stringify(message) });
  return answer.json();
}

function ask(message) {
  const request = new XMLHttpRequest();
  open.call(request, "POST", url, false);
  send.call(request, stringify(message));
  return parse(request.responseText);
}

/** For a message that needs no answer. A service worker and a page that is closing may not wait for one. */
function tell(message) {
  try {
    ask(message);
  } catch {
    fetch?.(url, { method: "POST", body: stringify(message), keepalive: true }).catch(() => {});
  }
}

function report(kind, members) {
  if (!said.has(`${kind} ${members.id}`)) tell({ action: "report", kind, members });
  said.add(`${kind} ${members.id}`);
}

/** Once all further calls are alike, those in the same run of script are added up here, so a hot loop stays quick. */
function settle(fault, { arming, fires }) {
  fault.settled = { arming, fires, calls: 0 };
  queueMicrotask(() => {
    const { calls } = fault.settled;
    fault.settled = null;
    if (calls) tell({ action: "further", id: fault.id, arming, calls });
  });
}

function fires(fault, call) {
  if (fault.settled) {
    if (!fault.settled.arming || (fault.when !== null && !call.holds(fault))) return false;
    fault.settled.calls += 1;
    return fault.settled.fires;
  }
  const message = { action: "count", id: fault.id, callers: call.callers, values: call.values };
  try {
    message.holds = fault.when === null || Boolean(call.holds(fault));
  } catch (error) {
    message.mistake = error.message; // which matters only if the fault is armed
  }
  if (!XMLHttpRequest && call.waitsAsync) return askLater(message).then(({ fires }) => fires);
  try {
    const answer = ask(message);
    if (answer.settled) settle(fault, answer);
    return answer.fires;
  } catch {
    const reason =
      `${fault.target} was called where a script may not wait: while its page was closing, or in a service worker, ` +
      "where only an async function can take a fault.";
    report("lost", { id: fault.id, reason });
    return false;
  }
}

function later(action) {
  const { port1, port2 } = new MessageChannel();
  port1.onmessage = action;
  port2.postMessage(null);
}

module.exports = {
  callSites,
  condition: (fault) => conditions[fault.id],
  fires,
  isPromise: (value) => value instanceof Promise,
  isProxy: () => true, // a page cannot tell, so no object is looked into
  later,
  record: (tap, value) => tell({ action: "record", id: tap.id, value }),
  report,
  requireFrom: () => null,
  unmocked: (action) => action(),
  wait: (fault) => askLater({ action: "wait", id: fault.id }).then(Function.prototype, Function.prototype),
  waitBlocking: (fault) => tell({ action: "wait", id: fault.id }),
  withoutOwnFrames: (stack) => stack,
  wantsDetails: (fault) => !fault.settled,
};
