"""Which words occur in a side's files. It tells a variable or a file that the app may use from one that it cannot."""

import json
import os
import re
from collections.abc import Collection

from proofkit._builds import cache
from proofkit._builds.source import Archive, Source
from proofkit._evidence.stored import write_atomically

# Neither a build nor an app reads these.
_UNREAD = ("*.md", "*.rst", "*.lock", "*-lock.*", ".*ignore", "*/.*ignore", ".github", ".circleci", ".buildkite")
_CI_FILES = (".gitlab-ci.yml", "Jenkinsfile", "azure-pipelines.yml", "bitbucket-pipelines.yml")


def mentioned(source: Source, words: Collection[str], apart_from: Collection[str] = ()) -> set[str]:
    """The `words` that stand whole in some file, other than those at the paths `apart_from`."""
    if isinstance(source.origin, Archive) or not words:
        return set(words)
    revision, words = source.revision, sorted(word for word in words if word.isprintable())
    note = revision.repository.snapshots() / f"mentions-{cache.name(source.commit.tree, words, sorted(apart_from))}"
    if not note.exists():
        revision.complete()
        left_out = [f":!{pattern}" for pattern in (*_UNREAD, *_CI_FILES)]
        left_out += (f":(exclude,literal){path}" for path in apart_from)
        patterns = [argument for word in words for argument in ("-e", word)]
        with revision.repository.view() as git:
            lines = git.raw("grep", "--color=never", "-hIFw", *patterns, source.commit.tree, "--", *left_out, no=1)
        text = os.fsdecode(lines)
        found = [word for word in words if word in text and re.search(rf"{re.escape(word)}(?!\w)", text)]
        write_atomically(note, json.dumps(found).encode())
    return set(json.loads(note.read_bytes()))
