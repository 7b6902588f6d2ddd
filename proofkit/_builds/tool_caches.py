"""What tools write beside the code that they run. It is neither part of the app nor a change to a build."""

import re

_TOOL_CACHE = re.compile(
    r"""(?:^|/)(?:
        \.git | \.proofkit | \.DS_Store
        | __pycache__ | \.(?:pytest|mypy|ruff)_cache | \.hypothesis
        | \.eslintcache | \.parcel-cache | \.turbo | [^/]*\.tsbuildinfo
        | (?:\.next|\.angular|\.nx)/cache | node_modules/\.(?:cache|tmp|vite|vite-temp|vitest)
    )(?:/|$)""",
    re.VERBOSE,
)


def is_tool_cache(path: str) -> bool:
    """Whether a path from the checkout's top is, or lies in, a tool's cache."""
    return _TOOL_CACHE.search(path) is not None
