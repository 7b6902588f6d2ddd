from proofkit._secrets import Secret, secrets_in


def in_text(_place: str, text: str) -> list[Secret]:
    return secrets_in(text)
