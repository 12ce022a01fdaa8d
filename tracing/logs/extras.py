"""What to tell a user who lacks an optional library."""


def install_hint(extra: str) -> str:
    """Return the words that say how to install one of this distribution's extras."""
    return f'in the tracetype source folder, run: pip install ".[{extra}]"'
