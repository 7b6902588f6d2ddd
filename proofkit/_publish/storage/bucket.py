"""A bucket of S3, or of a service with its API, such as R2."""

import base64
import hashlib
import importlib.util
import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self
from urllib.parse import quote, urlsplit

import httpx2
from attrs import frozen

from proofkit._errors import UsageError
from proofkit._publish.api import USER_AGENT
from proofkit._publish.destination import GitHubTarget
from proofkit._publish.storage.base import Host, UploadFailed, UploadJob
from proofkit._publish.uploads import Medium


@frozen
class Bucket(Host):
    name: str
    prefix: str  # empty, or ending in a slash
    public_url: str  # of the bucket's root

    @classmethod
    def parse(cls, storage: str, public_url: str | None) -> Self:
        name, *folders = re.split("/+", storage.removeprefix("s3://").rstrip("/"))
        if not re.fullmatch(r"[A-Za-z0-9._-]{3,255}", name) or {".", ".."} & set(folders) or not storage.isprintable():
            raise UsageError("--storage s3://BUCKET/PREFIX needs a bucket's name, and a prefix with no . or .. in it.")
        if not public_url:
            raise UsageError("--storage s3://… needs --public-url, the address at which anyone can read the bucket.")
        if not importlib.util.find_spec("boto3"):
            raise UsageError("--storage s3://… needs boto3. Run `pip install boto3` where proofkit is installed.")
        prefix = "".join(f"{folder}/" for folder in folders)
        if folders != [name]:  # the address of the prefix serves as well as that of the root
            public_url = public_url.removesuffix(f"/{quote(prefix)}".rstrip("/"))
        return cls(name, prefix, public_url)

    @property
    def place(self) -> str:
        return f"s3://{self.name}/{self.prefix} at {self.public_url}"

    def describe(self, medium: Medium, destination: GitHubTarget) -> str:
        return f"to s3://{self.name}/{self.prefix}{medium.key}, linked as {self._link(medium)}"

    def store(self, media: Sequence[Medium], job: UploadJob) -> list[str]:
        links = super().store(media, job)
        try:
            # Cloudflare's browser check refuses the User-Agent of some HTTP libraries.
            answer = httpx2.head(links[0], headers={"User-Agent": USER_AGENT}, follow_redirects=True, timeout=20)
            trouble = "" if answer.is_success else f"{answer.status_code} {answer.reason_phrase}"
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            trouble = str(error) or type(error).__name__
        if trouble:
            job.listener.warn(
                f"{links[0]} cannot be read without credentials ({trouble}), so the comment's pictures may not show. "
                "Check --public-url, and that the bucket is public."
            )
        return links

    def upload(self, medium: Medium, job: UploadJob) -> str:
        from botocore.exceptions import BotoCoreError, ClientError

        content = medium.file.read_bytes()
        try:
            self._client.put_object(  # with no ACL: R2 has none, and new S3 buckets refuse them
                Bucket=self.name,
                Key=self.prefix + medium.key,
                Body=content,
                ContentType=medium.content_type,
                ContentMD5=base64.b64encode(hashlib.md5(content, usedforsecurity=False).digest()).decode(),
                CacheControl="public, max-age=31536000, immutable",
            )
        except (BotoCoreError, ClientError, ValueError) as error:
            raise UploadFailed(
                f"Could not upload {medium.path} to s3://{self.name}: {job.api.redact(str(error))}\n"
                "Check the bucket's name, AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL."
            ) from None
        return self._link(medium)

    def _link(self, medium: Medium) -> str:
        return f"{self.public_url}/{quote(self.prefix + medium.key)}"

    @cached_property
    def _client(self) -> Any:
        import boto3
        from botocore.config import Config

        # boto3's default checksums are of a kind that R2 and others do not take.
        config = Config(request_checksum_calculation="when_required", response_checksum_validation="when_required")
        session = boto3.Session()
        client = session.client("s3", config=config)
        on_r2 = urlsplit(client.meta.endpoint_url).netloc.endswith(".r2.cloudflarestorage.com")
        return session.client("s3", config=config, region_name="auto") if on_r2 else client
