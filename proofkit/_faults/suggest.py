"""Near matches for a function's name."""

from collections.abc import Iterable

from proofkit._scenario import require


def similar_functions(wanted: str, known: Iterable[str]) -> str:
    """A sentence, or nothing. A method that was named without its class, or by a subclass, comes first."""
    names = list(dict.fromkeys(known))
    namesakes = [name for name in names if name.rpartition(".")[2] == wanted.rpartition(".")[2]]
    members = [name for name in names if name.startswith(f"{wanted}.")]
    if likely := namesakes or members:
        return f"Did you mean {' or '.join(likely[:5])}?"
    return require.near_matches(wanted, names).strip()
