"""Which setting of an app's build adds source maps, and which stops it from inlining functions."""

import re
from contextlib import suppress
from pathlib import Path

# A framework comes before the bundler that it uses.
_TOOLS = {
    "next": (
        "In next.config, set productionBrowserSourceMaps: true for the page, and with webpack "
        "experimental.serverSourceMaps: true for the server.",
        "In next.config, set experimental.turbopackMinify: false, or with webpack optimization.minimize = false.",
    ),
    "vite": ("In vite.config, set build.sourcemap: true.", "In vite.config, set build.minify: false."),
    "webpack": (
        'In webpack\'s config, set devtool: "source-map".',
        "In webpack's config, set optimization.minimize: false.",
    ),
    "rollup": ("In Rollup's config, set output.sourcemap: true.", "Take the minifier out of Rollup's plugins."),
    "tsup": ("Give tsup --sourcemap.", "Leave out tsup's --minify."),
    "terser": (
        "Give terser --source-map.",
        "Give terser --compress inline=false,reduce_funcs=false,reduce_vars=false.",
    ),
    "esbuild": ("Give esbuild --sourcemap.", "Leave out esbuild's --minify."),
    "typescript": ('In tsconfig.json, set "sourceMap": true.', "Build without minifying."),
}
_ANY_TOOL = ("Most bundlers call the setting sourcemap.", "Build without minifying, or aim at a caller.")


def remedies(source: Path, checkout: Path) -> dict[str, str]:
    """For the tool that the nearest package.json names, or else one that is installed."""
    above = [each for each in source.parents if each.is_relative_to(checkout) and "node_modules" not in each.parts]
    named = (tool for folder in above for tool in _TOOLS if tool in _words(folder / "package.json"))
    installed = (tool for folder in above for tool in _TOOLS if (folder / "node_modules" / tool).is_dir())
    add_map, unminify = _TOOLS.get(next(named, "") or next(installed, ""), _ANY_TOOL)
    return {"add_map": add_map, "unminify": unminify}


def _words(file: Path) -> list[str]:
    with suppress(OSError):
        return re.findall(r'(?<=["& ])[\w-]+(?=":| )', file.read_text(encoding="utf-8", errors="replace"))
    return []
