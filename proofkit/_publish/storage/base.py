"""What every storage does."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence

from attrs import frozen

from proofkit._errors import ProofkitError
from proofkit._publish.api import Api, Listener
from proofkit._publish.destination import GitHubTarget, Pull
from proofkit._publish.uploads import Medium, Uploads

_LARGEST_PROXIED_IMAGE = 5 * 2**20


class UploadFailed(ProofkitError):
    """A host outside GitHub did not take a file."""


@frozen
class UploadJob:
    """What a storage has to work with."""

    api: Api
    pull: Pull
    uploads: Uploads
    listener: Listener


class Storage(ABC):
    @abstractmethod
    def describe(self, medium: Medium, destination: GitHubTarget) -> str:
        """Where the medium would go, to follow "Would upload FILE"."""

    @abstractmethod
    def store(self, media: Sequence[Medium], job: UploadJob) -> list[str]:
        """Their links. What `job.uploads` knows is not sent again, and what is sent is added to it at once."""

    def plays(self, path: str) -> bool:
        """Whether GitHub shows a player for this video's link."""
        return False


class Host(Storage):
    """A storage outside GitHub, which takes one file at a time."""

    @property
    @abstractmethod
    def place(self) -> str:
        """Its name in published.json."""

    @abstractmethod
    def upload(self, medium: Medium, job: UploadJob) -> str: ...

    def store(self, media: Sequence[Medium], job: UploadJob) -> list[str]:
        return [job.uploads.get(self.place, medium) or self._first_upload(medium, job) for medium in media]

    def _first_upload(self, medium: Medium, job: UploadJob) -> str:
        url = self.upload(medium, job)
        job.uploads.link(self.place, medium, url)
        if medium.content_type.startswith("image/") and medium.size > _LARGEST_PROXIED_IMAGE:
            job.listener.warn(f"{medium.path} is over 5 MB, and GitHub may not show so large an image from elsewhere.")
        return url


def is_link(text: str) -> bool:
    return bool(re.fullmatch(r"https?://[^\s/@]+(/\S*)?", text)) and text.isprintable()
