// The app that node_hooks.py times: microseconds for one call of each function, in the best of several batches.
const CALLS = 20_000;
const BATCHES = 25;

function usedUp(number) {
  return number + 1;
}
function usedUpAtExit(number) {
  return number + 1;
}
function disarmed(number) {
  return number + 1;
}
function other(number) {
  return number + 1;
}

function time(target) {
  let best = Infinity;
  for (let batch = 0; batch < BATCHES; batch++) {
    const began = performance.now();
    for (let call = 0; call < CALLS; call++) target(call);
    best = Math.min(best, performance.now() - began);
  }
  return (best * 1000) / CALLS;
}

console.log(
  JSON.stringify(Object.fromEntries([other, usedUp, usedUpAtExit, disarmed].map((each) => [each.name, time(each)]))),
);
