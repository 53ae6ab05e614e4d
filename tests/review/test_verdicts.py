"""Verdicts on the disk, and in every output."""

import http.client
import itertools
import json
import signal
import socket
import threading
import time
from datetime import datetime
from urllib.parse import urlsplit

import gpxpy
import lxml.html
import pytest
from lxml import etree

from maritime_detr import InputError
from maritime_detr.review.archive import Archive
from maritime_detr.review.scribe import Scribe
from maritime_detr.survey import Position, Setup, read_survey
from maritime_detr.survey.verdicts import Journal
from tests.flights import miss_m, surveyed, table
from tests.reviewed import HOSTILE, MISSED, MISSED_AT, MISSED_IN, command, judge, rows, step


def test_verdicts_reach_every_file_and_dismissed_contacts_stay_in_the_record(client, folder):
    for number, verdict in enumerate(["false alarm", "person", "other object", "unsure"], 1):
        judge(client, number, verdict)
    step(client, do="note", id=2, note=HOSTILE + "\x01")
    Scribe(Archive(folder), pytest.fail).close()

    given = {2: "person", 4: "unsure", 5: None, 3: "other object", 1: "false alarm"}
    stored = read_survey(folder).contacts
    assert {row["id"]: row["verdict"] for row in stored} == given
    assert [row["person"] for row in stored] == [True, True, True, False, True]
    assert stored[0]["note"] == HOSTILE + "?"
    assert table(folder / "contacts.csv")[0]["note"].startswith("'=1+1")
    waypoints = gpxpy.parse((folder / "contacts.gpx").read_text()).waypoints
    assert sorted(each.name for each in waypoints) == [
        *("#2 swimmer (PERSON)", "#3 swimmer (other object)", "#4 swimmer (unsure)", "#5 swimmer")
    ]
    assert HOSTILE in waypoints[0].comment
    kml = etree.parse(folder / "contacts.kml")
    (hidden,) = kml.xpath("//*[*[local-name()='name']='#1 swimmer (false alarm)']")
    assert hidden.findtext("{*}visibility") == "0"
    report = lxml.html.parse(folder / "report.html")
    assert " ".join(report.find(".//h1").text.split()) == "People confirmed: 1. Possibly more: 2"
    assert report.xpath("//*[@id='contact-1']//*[@class='tag']/text()") == ["False alarm"]
    assert HOSTILE in report.getroot().text_content() and not report.xpath("//*[@id='injected']")


def test_undoing_restores_the_verdict_before(client):
    judge(client, 1, "person")
    later = judge(client, 1, "false alarm", was="person").json["step"]
    assert step(client, do="undo", step=later).json["verdicts"] == {"1": "person"}
    assert step(client, do="undo", step=later + 1).status_code == 422


def test_nobody_overrules_a_verdict_that_they_have_not_seen(client):
    judge(client, 1, "person")
    refused = judge(client, 1, "false alarm")
    assert refused.status_code == 409 and "has just judged #1: person" in refused.text
    assert rows(client)[1]["verdict"] == "person"


def test_joined_contacts_are_one_waypoint_at_the_newest_position_until_they_are_parted(client):
    def waypoints():
        text = client.post("/files/contacts.gpx", data="null", mimetype="application/json").text
        return [each.name for each in gpxpy.parse(text).waypoints if each.name < "#3"]

    judge(client, 1, "person")
    judge(client, 2, "false alarm")
    step(client, do="join", id=1, others=[2])
    now = rows(client)
    assert [(now[n]["verdict"], now[n]["same_as"]) for n in (1, 2)] == [
        ("person", 2),
        ("person", None),
    ]
    assert waypoints() == ["#2 swimmer (PERSON)"]
    step(client, do="part", id=2)
    assert waypoints() == ["#1 swimmer (PERSON)"]
    assert rows(client)[1]["group"] != rows(client)[2]["group"]


def test_an_added_person_is_placed_as_a_detection_is(client):
    x, y = MISSED_AT
    added = step(client, do="add", look=MISSED_IN, box=[x - 7, y - 7, x + 7, y + 7]).json
    row = rows(client)[added["id"]]
    place = Position(row["latitude"], row["longitude"], row["error_m"])
    assert row["verdict"] == "person" and miss_m(place, MISSED) < 1 and 5 < row["error_m"] < 12
    assert client.get(f"/contacts/{row['id']}.jpg").data.startswith(b"\xff\xd8")
    step(client, do="undo", step=added["step"])
    assert len(rows(client)) == 5


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"do": "verdict", "id": 1, "verdict": "whale"}, "not a verdict"),
        ({"do": "verdict", "id": 77, "verdict": "person"}, "no contact 77"),
        ({"do": "verdict", "id": True, "verdict": ["person"]}, "not a verdict"),
        ({"do": "note", "id": 1, "note": "x" * 2001}, "at most 2,000"),
        ({"do": "join", "id": 1, "others": [77]}, "no contact 77"),
        ({"do": "undo", "step": 0}, "no such step"),
        ({"do": "add", "look": 999, "box": [0, 0, 9, 9]}, "no frame 999"),
        ({"do": "add", "look": 0, "box": [700, 0, 720, 9]}, "lie in the picture"),
        ({"do": "add", "look": 0, "box": [0, 0, float("nan"), 9]}, "lie in the picture"),
        ({"do": "add", "look": 0, "box": [0, 0, 9]}, "corners"),
    ],
)
def test_a_bad_step_is_refused_and_leaves_nothing(client, folder, asked, cause):
    answer = step(client, **asked)
    assert answer.status_code == 422 and cause in answer.text
    assert not Journal(folder).read().steps


def test_a_torn_or_damaged_line_costs_no_other_verdict(client, folder):
    judge(client, 1, "person")
    with (folder / "verdicts.jsonl").open("ab") as file:
        file.write(b'\0\0\0\n{"do": "verdict", "id": 2, "ver')
    judge(client, 3, "unsure")
    assert [*map(Journal(folder).read().verdict, (1, 2, 3))] == ["person", None, "unsure"]
    assert "damaged" in client.get("/changes").json["notices"][-1]


def test_two_programs_may_write_at_once(folder, monkeypatch):
    read = Journal.read
    monkeypatch.setattr(Journal, "read", lambda self: (read(self), time.sleep(0.002))[0])

    def write(number):
        journal = Journal(folder)
        for count in range(20):
            journal.add({"do": "note", "id": number, "note": str(count)})

    threads = [threading.Thread(target=write, args=[number]) for number in (1, 2)]
    for action in threading.Thread.start, threading.Thread.join:
        [*map(action, threads)]
    decisions = Journal(folder).read()
    assert len(decisions.steps) == 40 and decisions.notes == {1: "19", 2: "19"}


def post(address, **asked):
    link = http.client.HTTPConnection(urlsplit(address).netloc, timeout=20)
    link.request("POST", "/steps", json.dumps(asked), {"Content-Type": "application/json"})
    return json.load(link.getresponse())


def test_a_kill_loses_no_step_that_was_answered(folder):
    answered = []
    for number, wait_s in enumerate([0, 0.05, 0.13], 1):
        with command("review", folder) as (process, address), pytest.raises((OSError, ValueError)):
            answered.append(post(address, do="verdict", id=number, verdict="false alarm")["step"])
            threading.Timer(wait_s, process.kill).start()
            for count in itertools.count():
                answered.append(post(address, do="note", id=5, note=str(count))["step"])
    steps = Journal(folder).read().steps
    assert len(set(answered)) == len(answered) > 3 and max(answered) < len(steps)
    with command("review", folder) as (process, _):
        assert "Ctrl-C" in process.stdout.readline()
        process.send_signal(signal.SIGTERM)
        assert process.wait(20) == 0
    assert len(gpxpy.parse((folder / "contacts.gpx").read_text()).waypoints) == 2


def test_atak_hears_of_verdicts(folder):
    def next_of(number, wanted):
        while True:
            event = etree.fromstring(atak.recv(2**16))
            if event.get("uid").endswith(f".{number}") and wanted in etree.tostring(event):
                sent, stale = (datetime.fromisoformat(event.get(n)) for n in ("time", "stale"))
                return (stale - sent).total_seconds()

    with socket.socket(type=socket.SOCK_DGRAM) as atak:
        atak.bind(("127.0.0.1", 0))
        atak.settimeout(8)
        to = f"udp://127.0.0.1:{atak.getsockname()[1]}"
        with command("review", folder, "--cot", to) as (_, address):
            assert next_of(5, b"Nobody has checked") > 60
            post(address, do="verdict", id=1, verdict="person")
            assert next_of(1, b"(PERSON)") > 60
            post(address, do="verdict", id=2, verdict="false alarm")
            assert next_of(2, b"(false alarm)") == 0


def test_verdicts_outlast_a_resumed_survey_but_never_pass_to_another_contact(flown, tmp_path):
    def fly(**options):
        setup = Setup(70, takeoff_m=0)
        return surveyed(flown.parent / "a.mp4", tmp_path, setup, every_frame=True, **options)

    fly(max_frames=20)
    for number in 1, 3:
        Journal(tmp_path).add({"do": "verdict", "id": number, "verdict": "false alarm"})
    record = tmp_path / "frames.jsonl"  # a power cut takes the frames of contact 3
    record.write_bytes(b"".join(record.read_bytes().splitlines(True)[:10]))
    with pytest.warns(UserWarning, match=r"lost #3 \(false alarm\).* withdrawn"):
        assert [row["id"] for row in fly(resume=True).contacts if row["verdict"]] == [1]
    for path in tmp_path.iterdir():
        if path.name != "verdicts.jsonl":
            path.unlink()
    with pytest.raises(InputError, match="holds a survey already"):
        fly()


def test_joining_dismisses_nobody_who_was_not_judged(client):
    judge(client, 1, "false alarm")
    assert step(client, do="join", id=1, others=[2]).json["verdicts"] == {"1": None, "2": None}


def test_a_verdict_that_could_not_be_kept_is_refused(client, folder):
    assert step(client, do="part", id=1, survey="another").status_code == 422
    judge(client, 1, "person")
    (folder / "verdicts.jsonl").unlink()
    assert "moved or cut short" in judge(client, 2, "person").text
    folder.rename(folder.with_name("moved"))
    assert "has moved" in judge(client, 2, "person").text and not folder.exists()


@pytest.mark.parametrize("written", [True, False])
def test_a_killed_survey_opens_with_all_that_its_record_holds(flown, tmp_path, written):
    early = surveyed(flown.parent / "a.mp4", tmp_path, Setup(70, takeoff_m=0), max_frames=2)
    (tmp_path / "frames.jsonl").write_bytes((flown / "frames.jsonl").read_bytes())
    if not written:
        (tmp_path / "findings.json").unlink()
    Journal(tmp_path).add({"do": "verdict", "id": 4, "verdict": "person"})
    assert Archive(tmp_path).board().entries == Archive(flown).board().entries
    now = read_survey(tmp_path)
    assert now.contacts[0]["name"] == "#4 swimmer (PERSON)" and len(now.contacts) == 5
    assert now.about["id"] == early.about["id"] and not now.about["finished"]
    assert table(tmp_path / "sightings.csv") == table(flown / "sightings.csv")
