// Chromium holds back every command to a page that is navigating, but not what the page sends. So while a navigation
// hangs, this script tells its text unasked, and learns whether to hold still from a permission, which the browser sets.

let leaving;

function stay() {
  clearInterval(leaving);
}

async function holdIfAsked() {
  const { state } = await navigator.permissions.query({ name: "periodic-background-sync" });
  if (state !== "granted") return thaw();
  freeze();
  holdImages({});
}

addEventListener("beforeunload", () => {
  let told;
  if (watching) lookAgain();
  stay();
  leaving = setInterval(() => {
    const text = textOf();
    tell("leaving", text === told ? null : (told = text));
    holdIfAsked().catch(() => {}); // A sandboxed frame has no permissions.
  }, 250);
});
