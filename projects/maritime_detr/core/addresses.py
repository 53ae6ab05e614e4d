"""Keeps the passwords in streams' addresses out of everything that is printed or stored."""

import re

_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:[/\\]+|rtsps?:", re.I)
_HOST = re.compile(
    r"(?P<host>\[[0-9a-f:.]+\]|[a-z0-9_.-]+)(?P<port>:\d{1,5})?(?=[/?#]|\Z)", re.I | re.A
)
_ADDRESS = re.compile(r"\b(?:[a-z][a-z0-9+]*://|rtsps?:(?=\S)).*", re.I)
_PLAIN = re.compile(r"\w+://(?:\.\.\.|(?:\[[0-9a-f:.]+\]|[\w.-]*)(?::\d{1,5}|:PORT)?)", re.I)
_HIDDEN = "..."


def is_address(name: object) -> bool:
    """Returns whether a source is a stream's address rather than a path."""
    return str(name).lower().startswith(("rtsp://", "rtsps://"))


def without_secrets(address: str) -> str:
    """Returns the scheme, host and port alone.

    An @ after a /, ? or # may end a password, or belong to a secret in the path or the query.
    Either reading could show a piece of a secret, so the host is then left out too.
    """
    if not (scheme := _SCHEME.match(address)):
        return _HIDDEN
    credentials, _, rest = address[scheme.end() :].rpartition("@")
    host = None if re.search(r"[/?#;&=\\]", credentials) else _HOST.match(rest)
    return scheme[0] + (host[0] if host else _HIDDEN)


def scrub(text: str) -> str:
    """Shortens every address in a message to its scheme, host and port.

    A password may hold spaces and quotes, so where an address holds more than a host, the rest of
    its line is dropped, apart from further addresses.
    """
    return _ADDRESS.sub(lambda found: _scrub_line(found[0]), text)


def _scrub_line(line: str) -> str:
    """Scrubs the rest of a line that starts with an address."""
    first, *others = re.split(r"\s+['\"]?(?=[a-z][a-z0-9+]*://)", line, maxsplit=1, flags=re.I)
    word = first.split()[0]
    if "@" not in first and _PLAIN.fullmatch(word.rstrip("'\"),:;")):
        return word + scrub(line[len(word) :])
    shown = without_secrets(first if "@" in first[len(word) :] else word)
    return " ".join([shown, *map(_scrub_line, others)])
