"""A command of the user's that uploads one file."""

import os
import re
import shlex
from typing import Self

from attrs import frozen

from proofkit._errors import ProofkitError, UsageError
from proofkit._evidence import codec
from proofkit._publish import programs
from proofkit._publish.destination import GitHubTarget
from proofkit._publish.storage.base import Host, UploadFailed, UploadJob, is_link
from proofkit._publish.uploads import Medium


@frozen
class Command(Host):
    words: tuple[str, ...]
    public_url: str | None

    @classmethod
    def parse(cls, command: str, public_url: str | None) -> Self:
        try:
            words = shlex.split(command)
        except ValueError as error:
            raise UsageError(f"--upload-command cannot be split into words: {error}.") from None
        if not words:
            raise UsageError("--upload-command is empty. Give a command that uploads {file} and prints its URL.")
        if public_url and "{name}" not in command:
            raise UsageError("With --public-url, --upload-command must store each file as {name}, which it lacks.")
        return cls((*words, *([] if "{file}" in command else ["{file}"])), public_url)

    @property
    def place(self) -> str:
        return f"command {codec.digest([self.words, self.public_url])[:16]}"  # its words may hold a credential

    def describe(self, medium: Medium, destination: GitHubTarget) -> str:
        return f"with {self.words[0]}" + (f", linked as {self.public_url}/{medium.key}" if self.public_url else "")

    def upload(self, medium: Medium, job: UploadJob) -> str:
        values = {"{file}": str(medium.file), "{name}": medium.key, "{type}": medium.content_type}
        command = [re.sub(r"\{\w+\}", lambda match: values.get(match[0], match[0]), word) for word in self.words]
        env = {
            name: value
            for name, value in os.environ.items()
            if name not in programs.TOKEN_VARIABLES and value.strip() != job.api.token
        }
        outcome = programs.run(command, env=env, timeout=600)
        if outcome.failure:
            raise UploadFailed(f"Could not upload {medium.path}: {job.api.redact(outcome.failure)[-2000:]}")
        url = f"{self.public_url}/{medium.key}" if self.public_url else outcome.output.rpartition("\n")[2].strip()
        if not is_link(url):
            raise ProofkitError(
                f"--upload-command took {medium.path}, but the last line that it printed is not a URL. "
                "Make it print one, or pass --public-url."
            )
        return url
