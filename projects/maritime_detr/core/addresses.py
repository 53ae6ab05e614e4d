"""Keeps the passwords in streams' addresses out of everything that is printed or stored."""

import re

_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:[/\\]+|rtsps?:", re.I)
_HOST = re.compile(
    r"(?P<host>\[[0-9a-f:.]+\]|[a-z0-9_.-]+)(?P<port>:\d{1,5})?(?=[/?#]|\Z)", re.I | re.A
)
_START = r"(?:[a-z][a-z0-9+]*://|rtsps?:(?=\S))"
_ADDRESS = re.compile(rf"(?P<quote>['\"]?)(?P<text>{_START}.*?)(?= ['\"]?{_START}|$)", re.I | re.M)
_PLAIN = re.compile(r"\w+://(?:\.\.\.|(?:\[[0-9a-f:.]+\]|[\w.-]*)(?::\d{1,5}|:PORT)?)", re.I)
_HIDDEN = "..."


def without_secrets(address: str) -> str:
    """Returns an address's scheme, host and port, without anything else.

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

    A password may hold spaces. So unless an address is quoted or holds only a host, the rest of
    its line is dropped, up to any further address.
    """
    return _ADDRESS.sub(_scrub_match, text)


def _scrub_match(found: re.Match[str]) -> str:
    quote, text = found["quote"], found["text"]
    if quote and (end := re.search(rf"{quote}(?=[ ,:)]|\Z)(?!.*@)", text)):
        return quote + without_secrets(text[: end.start()]) + text[end.start() :]
    word = text.split()[0]
    if "@" not in text and _PLAIN.fullmatch(word.rstrip("),:;")):
        return found[0]
    return quote + without_secrets(text if "@" in text else word)
