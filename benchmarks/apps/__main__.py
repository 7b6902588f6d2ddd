"""Sweeps each app against a copy of itself that differs by a change which alters no behaviour.

So every weakness is the release's own, and a fix or a regression is noise. FOLDER keeps the repositories and evidence.
"""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.apps.changes import extracted, reformatted, renamed, stamped
from tests.support.repos import commit, git, write_files

# The registry, the packages, the app's code, and its changes. With the first, that code is the repository's own; with
# a second, it stays a dependency.
APPS = {
    "topydo": ("pypi", "topydo==0.16", "site-packages/topydo", renamed),
    "watson": ("pypi", "td-watson==2.1.0", "site-packages/watson", reformatted),
    "bump2version": ("pypi", "bump2version==1.0.1", "site-packages/bumpversion", extracted, renamed),
    "trash_cli": ("pypi", "trash-cli==0.26.9.29", "site-packages/trashcli", reformatted, extracted),
    "tldr": ("pypi", "tldr==3.4.4", "site-packages/tldr.py", extracted, reformatted),
    "uploadserver": ("pypi", "uploadserver==6.0.5", "site-packages/uploadserver", extracted, reformatted),
    "taskbook": ("npm", "taskbook@0.3.0", "node_modules/taskbook", renamed),
    "s3rver": ("npm", "s3rver@3.7.1", "node_modules/s3rver", reformatted),
    "postgrator": ("npm", "postgrator-cli@9.1.1 pg@8.16.3", "node_modules/postgrator-cli", reformatted),
    "doctoc": ("npm", "doctoc@2.5.0", "node_modules/doctoc", reformatted, renamed),
    "yq": ("conda", "go-yq", "bin/yq", stamped),
    "timewarrior": ("debian", "timewarrior", "bin/timew", stamped),
    "calcurse": ("debian", "calcurse", "bin/calcurse", stamped),
    "htpasswd": ("debian", "apache2-utils libapr1 libaprutil1", "bin/htpasswd", stamped),
    "logrotate": ("debian", "logrotate libpopt0", "bin/logrotate", stamped),
}


def install(registry, packages, repo):
    def call(*command):
        subprocess.run(command, cwd=repo, check=True, stdout=subprocess.DEVNULL)

    if registry == "pypi":
        call(sys.executable, "-m", "pip", "install", "-qq", "--target", "site-packages", *packages)
        (repo / "site-packages/bin").rename(repo / "bin")
    elif registry == "npm":
        write_files(repo, {"package.json": "{}"})
        call("npm", "install", "--silent", "--ignore-scripts", "--no-audit", "--no-fund", *packages)
    else:
        (downloads := repo / "downloads").mkdir()
        if registry == "conda":
            call("micromamba", "create", "--yes", "--prefix", downloads / "usr", "--channel", "conda-forge", *packages)
        else:
            subprocess.run(["apt-get", "download", "-qq", *packages], cwd=downloads, check=True, capture_output=True)
            for package in downloads.glob("*.deb"):
                call("dpkg", "--extract", package, downloads)
        for folder, pattern in (("bin", "usr/*bin/*"), ("lib", "usr/lib/*-gnu/*.so.*")):
            write_files(repo, {f"{folder}/{file.name}": file.read_bytes() for file in downloads.glob(pattern)})
        call("chmod", "--recursive", "+x", "bin")
        shutil.rmtree(downloads)


def prepare(repo, name, number):
    registry, packages, code, *changes = APPS[name]
    repo.mkdir(parents=True)
    install(registry, packages.split(), repo)
    code = repo / code
    if not number and registry in ("pypi", "npm"):
        installed, code = code, code.rename(repo / code.name)
        if registry == "npm":
            installed.symlink_to(f"../{code.name}")
    git(repo, "init", "--quiet", "--initial-branch", "main")
    commit(repo, {".gitignore": "__pycache__"}, "Release")
    git(repo, "switch", "--quiet", "--create", "neutral")
    changes[number](code)
    assert git(repo, "status", "--short"), f"{changes[number].__name__} leaves {name} as it was"
    commit(repo, {})


def sweep(repo, name):
    out, began = repo.with_name(f"{repo.name}-evidence"), time.monotonic()
    shutil.rmtree(out, ignore_errors=True)
    happy_path = f"{Path(__file__).with_name('happy_paths.py')}::{name}"
    command = [Path(sys.executable).with_name("proofkit"), "sweep", happy_path, "--out", out]
    done = subprocess.run(command, cwd=repo, capture_output=True, text=True)
    if not (file := out / "sweep-results/sweep.json").exists():
        sys.exit(done.stdout + done.stderr)
    record = json.loads(file.read_text())
    cost = f"{record['tried']} failures, {record['cells']} cells, {time.monotonic() - began:.0f} s"
    print(f"{repo.name}: exit {done.returncode}, {cost}")
    for each in record["findings"]:
        print(f"  {each['kind']} in {each['target']} ({each['reaches']}), under {each['failure']}: {each['symptom']}")
    for gap in filter(None, [record["problem"], *record["unverified"]]):
        print(f"  {gap[:400]}", flush=True)


def main(folder, *wanted):
    for name, (_, _, _, *changes) in APPS.items():
        for number, change in enumerate(changes):
            repo = Path(folder, f"{name}-{change.__name__}").resolve()
            if not wanted or {name, repo.name} & set(wanted):
                if not repo.exists():
                    prepare(repo, name, number)
                sweep(repo, name)


if __name__ == "__main__":
    main(*sys.argv[1:])
