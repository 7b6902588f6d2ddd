"""From the arguments of `run.page` to the options of a Playwright context."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

from playwright import sync_api

from proofkit._errors import UsageError
from proofkit._scenario import require

DEFAULT_VIEWPORT = (1280, 800)
_LONGEST_SIDE = 8192
_KNOWN = tuple(inspect.signature(sync_api.Browser.new_context).parameters)[1:]
_RESERVED = {
    "proxy": "the guard that keeps the page on this machine is its proxy. Name other hosts in allow=",
    "no_viewport": "stills and recordings need a fixed size. Pass viewport=",
}


def context_options(
    playwright: sync_api.Playwright,
    viewport: Sequence[int],
    theme: str,
    device: str | None,
    context: Mapping[str, Any] | None,
) -> dict[str, Any]:
    size = _size(viewport)
    options = {"viewport": size, "color_scheme": require.one_of("theme", theme, "light", "dark")}
    if device is not None:
        devices = playwright.devices  # copied at each use, which is slow
        if require.text("device", device) not in devices:
            hint = require.near_matches(device, devices) or ' Use one of its names, such as "Pixel 7" or "iPhone 15".'
            raise UsageError(f"Playwright knows no device {device!r}.{hint}")
        options |= devices[device] | ({} if tuple(viewport) == DEFAULT_VIEWPORT else {"viewport": size})
    return options | _extra({} if context is None else context)


def _size(viewport: object) -> dict[str, int]:
    if not isinstance(viewport, tuple | list) or len(viewport) != 2:
        require.refuse("viewport", "(width, height)", viewport)
    sides = zip(("width", "height"), viewport, strict=True)
    return {side: require.integer(f"the viewport's {side}", n, least=1, most=_LONGEST_SIDE) for side, n in sides}


def _extra(context: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(context, Mapping):
        require.refuse("context", "a dict of options for Playwright's new_context", context)
    for name in context:
        if name in _RESERVED:
            raise UsageError(f"context cannot set {name}: {_RESERVED[name]}.")
        if name not in _KNOWN:
            raise UsageError(
                f"Playwright's new_context has no option {name!r}.{require.near_matches(str(name), _KNOWN)}"
            )
    return {name: value for name, value in context.items() if value is not None}
