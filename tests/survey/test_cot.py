"""Cursor-on-Target, as a device and a server on loopback receive it."""

import re
import socket
import time
from datetime import datetime
from pathlib import Path

import pytest
import takproto
from lxml import etree

from benchmarks.simulated_files import write_subtitles
from benchmarks.simulated_link import free_port
from maritime_detr import InputError
from maritime_detr.core.sockets import Endpoint
from maritime_detr.survey import Setup
from maritime_detr.survey.algorithm import Survey
from maritime_detr.survey.look import Look, Moment
from maritime_detr.survey.outputs import cot_sender
from maritime_detr.survey.outputs.board import live_board
from maritime_detr.survey.verdicts import Journal
from tests.flights import SIZE_HW, boxes_at, film, fix_of, north_at, surveyed

SETUP, LABEL = Setup(70, takeoff_m=0), '<b>"swimmer" & co'


@pytest.fixture
def device():
    with socket.socket(type=socket.SOCK_DGRAM) as atak:
        atak.bind(("127.0.0.1", 0))
        atak.settimeout(5)
        yield atak


@pytest.fixture
def video(tmp_path):
    write_subtitles(tmp_path / "a.srt", north_at(10), 3)
    return film(tmp_path / "a.mp4", north_at(10), [(5, 10), (30, -10)], 3)


def heard(atak):
    """Returns the last event of each marker."""
    atak.setblocking(False)
    events = {}
    with pytest.raises(BlockingIOError):
        while data := atak.recv(2**16):
            events[etree.fromstring(data).get("uid")] = data
    return events


def board(survey, folder=Path("nowhere")):
    return live_board(survey, Journal(folder))


def see(survey, sender, fix, name="swimmer"):
    look = Look(
        Moment("a", survey.frames, 100.0 * survey.frames),
        boxes_at((960, 540), name=name),
        fix,
        SIZE_HW,
    )
    return [str(notice) for event in survey.add(look) for notice in sender.take(event)]


def test_the_markers_end_where_the_contacts_do_in_an_independent_reader(device, video, tmp_path):
    address = f"udp://127.0.0.1:{device.getsockname()[1]}"
    surveyed(video, tmp_path / "o", SETUP, cot=address, max_frames=3)
    (first,) = heard(device)
    stored = surveyed(video, tmp_path / "o", SETUP, cot=address, resume=True)
    events = heard(device)
    assert first in events and len(events) == 2
    for row in stored.contacts:
        data = events[f"maritime-detr.{stored.about['id']}.{row['id']}"]
        event = takproto.parse_proto(takproto.xml2proto(data.decode())).cotEvent
        assert (event.lat, event.lon, event.ce) == (
            row["latitude"],
            row["longitude"],
            row["error_m"],
        )
        assert (event.type, event.how, event.hae, event.le) == ("a-u-S", "m-i", 9999999, 9999999)
        assert (
            event.detail.contact.callsign == row["name"] and row["position_time"] in data.decode()
        )
        root = etree.fromstring(data)
        sent, stale = (datetime.fromisoformat(root.get(n)).timestamp() for n in ("time", "stale"))
        assert 0 <= time.time() - sent < 60 < stale - sent and root.get("time").endswith("Z")
    surveyed(video, tmp_path / "other", SETUP, cot=address)
    assert not heard(device).keys() & events.keys()  # another survey must not move these


def test_markers_are_kept_fresh_and_claim_no_more_than_is_known(device, monkeypatch):
    monkeypatch.setattr(cot_sender, "_REFRESH_S", 0.2)
    survey = Survey()
    sender = cot_sender.CotSender(Endpoint("udp", *device.getsockname()), board(survey), "x")
    see(survey, sender, None)
    see(survey, sender, fix_of(0, 0, 40, 0, -90)._replace(problem="it's lost"), LABEL)
    events = [etree.fromstring(device.recv(2**16)) for _ in range(3)]
    sender.close()
    assert {event.get("uid") for event in events} == {"maritime-detr.x.2"}
    assert events[0].get("stale") < events[1].get("stale") < events[2].get("stale")
    assert "was: it's lost." in events[0].findtext("detail/remarks")
    assert events[0].find("point").get("ce") == "9999999"
    assert events[0].find("detail/contact").get("callsign") == f"#2 {LABEL} (AIRCRAFT position)"


def test_a_server_that_is_down_or_restarts_gets_every_contact(monkeypatch):
    monkeypatch.setattr(cot_sender, "_RETRY_S", 0.1)
    survey, where = Survey(), Endpoint("tcp", "127.0.0.1", free_port())
    sender, told = cot_sender.CotSender(where, board(survey), "x"), []
    for count in 1, 2:
        time.sleep(0.8)
        told += see(survey, sender, fix_of(500 * count, 0, 40, 0, -90))
        with socket.create_server(where[1:]) as server:
            server.settimeout(5)
            with server.accept()[0] as link:
                link.settimeout(5)
                link.sendall(b"<event/>" * 1000)
                data = b""
                while data.count(b"</event>") < count:
                    data += link.recv(2**16)
        assert sorted(re.findall(rb'uid="maritime-detr.x.(\d)', data)) == [b"1", b"2"][:count]
    sender.close()
    assert [re.search("cannot be reached|again", text)[0] for text in told] == [
        *("cannot be reached", "again", "cannot be reached")
    ]


def test_a_link_that_is_down_never_stops_the_search(video, tmp_path):
    address = f"tcp://127.0.0.1:{free_port()}"
    stored = surveyed(video, tmp_path / "o", SETUP, cot=address)
    assert len(stored.contacts) == 2 and stored.about["finished"]
    assert f"contacts that did not reach {address}: 2" in stored.notes


@pytest.mark.parametrize(
    "address",
    ["127.0.0.1:4242", "udp://127.0.0.1", "tls://127.0.0.1:8089", "tcp://u:s3cret@127.0.0.1:1"],
)
def test_a_faulty_address_is_refused(address, video, tmp_path):
    with pytest.raises(InputError, match=r"^--cot is udp://HOST:PORT or tcp://HOST:PORT, with no"):
        surveyed(video, tmp_path / "o", cot=address)
