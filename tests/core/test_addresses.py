import pytest

from maritime_detr.core.addresses import scrub, without_secrets

SPELLINGS = [
    ("rtsp://cam.local:8554/live", "rtsp://cam.local:8554"),
    ("RTSPS://[fe80::1]:322/live", "RTSPS://[fe80::1]:322"),
    ("rtsp://pilot:S3@cam/live", "rtsp://cam"),
    ("rtsp://pilot:S3@S3@cam:554", "rtsp://cam:554"),
    ("rtsp://pilot:S3 S3'S3@cam/live", "rtsp://cam"),
    ("rtsp://cam/user=admin&password=S3", "rtsp://cam"),
    ("rtsp://cam?token=S3", "rtsp://cam"),
    ("rtsp://cam/live?pass=S3 S3", "rtsp://cam"),
    ("rtsp:/pilot:S3@cam/live", "rtsp:/cam"),
    ("https://pilot:S3@cam/live", "https://cam"),
    # In these, either side of the @ may be part of a secret.
    ("rtsp://cam/live?user=pilot@example.org&pass=S3", "rtsp://..."),
    ("rtsp://cam/live?pass=S3@S3", "rtsp://..."),
    ("rtsp://pilot:1234/S3@cam/live", "rtsp://..."),
    ("rtsp://pilot:S3?S3#S3@cam/live", "rtsp://..."),
    ("rtsp://pilot:S3@S3/S3@cam/live", "rtsp://..."),
    ("rtsp://pilot:S3", "rtsp://..."),
    ("rtsp://cam;pass=S3", "rtsp://..."),
]


@pytest.mark.parametrize(("address", "shown"), SPELLINGS)
def test_only_scheme_host_and_port_are_shown(address, shown):
    assert without_secrets(address) == without_secrets(shown) == shown


@pytest.mark.parametrize(("address", "shown"), SPELLINGS)
@pytest.mark.parametrize("message", ["unrecognized arguments: {0} {0}", "bad: '{0}' (see)\nnext"])
def test_messages_are_scrubbed(address, shown, message):
    scrubbed = scrub(message.format(address))
    assert "S3" not in scrubbed and "pilot" not in scrubbed and scrubbed == scrub(scrubbed)
    assert scrubbed.count(shown) == message.count("{0}")
    assert scrubbed.endswith("next") == message.endswith("next")


def test_a_message_keeps_what_follows_an_address_where_that_is_safe():
    assert scrub("bad: 'rtsp://a:b@cam/x' (choose from y)") == "bad: 'rtsp://cam' (choose from y)"
    for text in (
        "rtsp://cam:554 is lost: a/b",
        "only rtsp:// is read",
        "give udp://HOST:PORT, or not",
    ):
        assert scrub(text) == text
