"""Where the media go. Each storage is a file here, and `choose` picks one from the options."""

from proofkit._errors import UsageError
from proofkit._publish.storage.attach import Attach
from proofkit._publish.storage.base import Storage, is_link
from proofkit._publish.storage.branch import Branch
from proofkit._publish.storage.bucket import Bucket
from proofkit._publish.storage.command import Command


def choose(storage: str | None, public_url: str | None, upload_command: str | None) -> Storage:
    if public_url is not None and (not is_link(public_url) or any(mark in public_url for mark in "?#")):
        raise UsageError("--public-url must be an http or https address with no user or query.")
    public_url = public_url and public_url.rstrip("/")
    if upload_command is not None:
        if storage is not None:
            raise UsageError("--storage and --upload-command each say where the media go. Give one of them.")
        return Command.parse(upload_command, public_url)
    if storage and storage.startswith("s3://"):
        return Bucket.parse(storage, public_url)
    if storage not in (None, "branch", "attach"):
        raise UsageError("--storage must be branch, attach or s3://BUCKET/PREFIX.")
    if public_url:
        raise UsageError("--public-url goes with --storage s3://BUCKET/PREFIX or with --upload-command.")
    return Attach() if storage == "attach" else Branch()
