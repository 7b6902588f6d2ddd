// Playwright runs this in the app's own world. It returns whether masks.js heard of every element.
(elements, detail) =>
  elements
    .filter((element) => element.isConnected)
    .every((element) => {
      return !element.dispatchEvent(new CustomEvent("proofkit-masked", { detail, composed: true, cancelable: true }));
    });
