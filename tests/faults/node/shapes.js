// One function of each shape, and in `calls` one call of each.
function hidden(a, b = 2, ...rest) {
  return [a, b, rest, arguments.length];
}
const arrow = (id) => ({ id });
const curried = (a) => async (b) => a + b;
function outer() {
  function inner() { return later(); function later() { return "hoisted"; } }
  return inner();
}
const api = { prefix: "p", get(key) { return this.prefix + key; } };

class Base {
  load() { return "base"; }
}
class Store extends Base {
  name = "store";
  bound = () => this.name;
  async load() { return `${super.load()} of ${this.name}`; }
  static open() { return this.name; }
  #secret() { try { return "tried"; } finally { this.name += ""; } }
  reveal() { return this.#secret(); }
  get size() { return 3; }
  set size(value) { this.kept = value; }
}
class Child extends Base {
  constructor(age) { super(); this.age = age; }
}
function Legacy() {}
Legacy.prototype.run = function () { return new.target === undefined; };

const retried = (action) => (...given) => action(...given);
const wrapped = retried(async (id) => id * 2);
function* numbers(from) {
  const sent = yield from;
  return [sent, this.tag, arguments.length];
}
async function* stream() { yield 1; yield* [2]; }
const routes = {};
const router = { get: (path, handler) => (routes[path] = handler) };
router.get("/items/:id", (id) => `item ${id}`);
function redeclares(options) { var options = options || "default"; return options; }
function strictly() { "use strict"
  return typeof this // and no semicolon
}
function empty() {}
function jumps(all) {
  outer: for (const each of all) { switch (each) { case 1: continue outer; case 2: if (!each) return; else return(each),"two" } }
}
function overruled() { try { try { return "first"; } finally { throw 0; } } catch {} }
class Rows extends Base { *all() { return yield super.load(); } }
async function* guarded() { try { return Promise.reject("own"); } catch (error) { return `caught ${error}`; } }

const store = new Store();
const calls = [
  () => hidden(1, undefined, 3), () => arrow(1), () => curried(1)(2), outer, () => api.get("k"), () => store.load(),
  () => Store.open(), () => store.reveal(), () => store.size, store.bound, () => new Legacy().run(), () => wrapped(2),
  () => { const made = numbers.call({ tag: "t" }, 5, 6); return [made.next(), made.next("sent")]; },
  async () => { const all = []; for await (const each of stream()) all.push(each); return all; },
  () => routes["/items/:id"](7), () => redeclares("given"), () => strictly(), empty,
  () => jumps([1, 2]), overruled, () => [...new Rows().all()], () => guarded().next(),
  () => new Child(4), () => { store.size = 9; return store.kept; },
];
const facts = () => [hidden, arrow, store.load, numbers, stream].map((each) => [each.name, each.length, each.constructor.name]);
