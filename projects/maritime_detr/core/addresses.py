"""Keeps the passwords in streams' addresses out of everything that is printed or stored."""

import re


def without_secrets(address: str) -> str:
    """Returns the scheme, host and port alone."""
    return re.sub(r"(:/+).*@", r"\1", address).partition("?")[0]
