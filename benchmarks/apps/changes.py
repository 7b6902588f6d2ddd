"""Changes that alter no behaviour, made to an installed app's code."""

import ast
import re
import subprocess

ESBUILD = ["npx", "--yes", "esbuild@0.25.10", "--log-level=error", "--allow-overwrite"]


def reformatted(code):
    """Every comment goes, and every line moves."""
    for file in _files(code, ".py"):
        file.write_text(f"{ast.unparse(ast.parse(file.read_text()))}\n")
    _reprint(code)


def renamed(code):
    """Python's private functions, and every name that a JavaScript file keeps to itself."""
    texts = {file: file.read_text() for file in _files(code, ".py")}
    names = {name for text in texts.values() for name in re.findall(r"def (_[a-z]\w+)", text)}
    for file, text in texts.items():
        file.write_text(re.sub(r"\w+", lambda word: word[0] + "_anew" * (word[0] in names), text))
    _reprint(code, "--minify-identifiers", "--format=cjs")


def extracted(code):
    """The body of each plain function becomes a helper that it calls."""
    for file in _files(code, ".py"):
        tree = ast.parse(file.read_text())
        for node in [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]:
            names = ", ".join(each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg))
            helper, call = ast.parse(f"def do_{node.name}({names}): pass\nreturn do_{node.name}({names})").body
            docstring = node.body[:1] if ast.get_docstring(node) else []
            helper.body, node.body = node.body, [*docstring, helper, call]
        file.write_text(f"{ast.unparse(tree)}\n")


def stamped(code):
    """The binary gets other bytes at its end, as from a second build."""
    code.write_bytes(code.read_bytes() + b"built again")


def _files(code, suffix):
    return [file for file in (code, *code.rglob("*")) if file.suffix == suffix and file.is_file()]


def _reprint(code, *options):
    if files := [file for file in _files(code, ".js") if "node_modules" not in file.relative_to(code).parts]:
        subprocess.run([*ESBUILD, *options, f"--outdir={code}", f"--outbase={code}", *files], check=True)
