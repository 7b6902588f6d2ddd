"""proofkit publish"""

from pathlib import Path

import click

from proofkit._cli import terminal
from proofkit._errors import UsageError
from proofkit._publish import PublishOptions, preview, publish, summarise, summary
from proofkit._publish.destination import find_destination
from proofkit._publish.publication import Publication
from proofkit._publish.storage import choose


@click.command("publish")
@click.argument("folder", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--pr", metavar="N", type=click.IntRange(1), help="The pull request. Default: that of Actions or gh.")
@click.option("--github-repo", metavar="OWNER/NAME", help="Its repository. Default: that of Actions, gh or origin.")
@click.option("--storage", metavar="WHERE", help="For the media: branch (the default), attach or s3://BUCKET/PREFIX.")
@click.option("--public-url", metavar="URL", help="Where anyone can read the bucket, or what --upload-command stores.")
@click.option("--upload-command", metavar="COMMAND", help="Uploads {file} and prints its URL, in place of --storage.")
@click.option("--name", metavar="NAME", help="Which comment to update. Default: the one with the same proofs.")
@click.option("--runner-media", is_flag=True, help="Include a test runner's screenshots and videos.")
@click.option("--summary", "with_summary", is_flag=True, help="Write the job summary of GitHub Actions too.")
@click.option("--summary-only", is_flag=True, help="Write the job summary, and send nothing.")
@click.option("--dry-run", is_flag=True, help="Show what would go where, and send nothing.")
def command(
    folder: Path,
    pr: int | None,
    github_repo: str | None,
    storage: str | None,
    public_url: str | None,
    upload_command: str | None,
    name: str | None,
    runner_media: bool,
    with_summary: bool,
    summary_only: bool,
    dry_run: bool,
) -> None:
    """Verify an evidence folder, upload its media, and keep one comment on the pull request up to date.

    It prints the comment's address and exits 0, whatever the verdict. If it fails it exits 1, and running it again
    uploads only the rest. The token is GITHUB_TOKEN, else gh's; the server is GITHUB_API_URL, else gh's.
    """
    options = PublishOptions(storage=choose(storage, public_url, upload_command), name=name, summary=with_summary)
    if summary_only and dry_run:
        raise UsageError("--summary-only sends nothing, so it has no --dry-run. Give one of them.")
    if with_summary or summary_only:
        summary.require()
    publication = Publication.of(folder, runner_media=runner_media)
    if summary_only:
        summarise(publication, terminal)
    elif dry_run:
        terminal.show("\n".join(preview(publication, find_destination(github_repo, pr), options)))
    elif address := publish(publication, find_destination(github_repo, pr), options, terminal):
        terminal.show(address)
