// What Python calls. All of this lives in an isolated world, which shares the DOM with the app and nothing else.

function stored() {
  try {
    return { ...sessionStorage, ...localStorage };
  } catch {
    return {}; // about:blank and error pages have no storage
  }
}

const drawn = () => new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)));

// As announce.js does, in a page that Playwright cannot be asked about.
function announce(detail) {
  for (const element of roots().flatMap((root) => [...root.querySelectorAll(detail)])) {
    element.dispatchEvent(new CustomEvent("proofkit-masked", { detail, composed: true }));
  }
}

globalThis.proofkit = {
  ...{ adopt, view, stored, changing, drawn, state, announce },
  ...{ read, secretCovers, watch, unwatch, stay },
  ...{ freeze, thaw, imageUrls, holdImages },
  ...{ drawOffScreen, reveal, loadingMedia, unrollPanes },
  ...{ masked, frameCovers, hideMasked },
};
