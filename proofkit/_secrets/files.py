from proofkit._secrets.detect import secrets_in_files

file_secrets = secrets_in_files
