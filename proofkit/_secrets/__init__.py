"""The one detector of secrets. Whatever stores or prints text that is not proofkit's own puts it through a Redactor."""

from proofkit._secrets.detect import (
    Secret,
    environment_secrets,
    secrets_in,
    secrets_in_files,
    secrets_in_settings,
    settings_text,
)
from proofkit._secrets.names import MIN_SECRET_LENGTH, is_credential_name, looks_random
from proofkit._secrets.readable import as_text, without_packed_data
from proofkit._secrets.redact import Redactor

__all__ = [
    "MIN_SECRET_LENGTH",
    "Redactor",
    "Secret",
    "as_text",
    "environment_secrets",
    "is_credential_name",
    "looks_random",
    "secrets_in",
    "secrets_in_files",
    "secrets_in_settings",
    "settings_text",
    "without_packed_data",
]
