"""The page in Chromium, at a laptop's width and at a phone's."""

import re
import shutil
from pathlib import Path

import gpxpy
import pytest
from playwright.sync_api import expect
from pyproj import Geod

from maritime_detr.review.archive import Archive
from maritime_detr.review.server import serving
from maritime_detr.survey import Position, Setup
from maritime_detr.survey.verdicts import FIRST_ADDED, Journal
from tests.flights import boxes_at, miss_m, surveyed
from tests.reviewed import HOSTILE, MISSED, MISSED_AT, MISSED_IN, PEOPLE

_BOUNCE = """() => {
  const key = { key: "x", bubbles: true };
  const press = () => document.body.dispatchEvent(new KeyboardEvent("keydown", key));
  const bounce = new MutationObserver(() => (bounce.disconnect(), setTimeout(press)));
  bounce.observe(document.querySelector("#card"), { childList: true });
  press();
}"""
laptop_only = pytest.mark.parametrize("screen", ["laptop"])


def verdicts(folder):
    return [*map(Journal(folder).read().verdict, range(1, 6))]


def queue(folder):
    return [row["id"] for members in Archive(folder).board().groups() for row in members]


def test_the_queue_is_worked_through_and_a_slip_is_undone(visit, address, folder):
    order, operator = queue(folder), visit(address)
    given = {"p": "person", "x": "false alarm", "o": "other object", "u": "unsure"}
    operator.at(order[0]).audit("first")
    for number, (key, verdict) in zip(order, given.items(), strict=False):
        operator.at(number).do(key, re.compile(f"^{verdict}", re.I))
        operator.sees("#said", f"Saved: #{number}, {verdict}")
        assert verdicts(folder)[number - 1] == verdict
    operator.at(order[4]).do("z", "Undo")
    operator.at(order[3]).sees("#said", "Undone")
    assert verdicts(folder)[order[3] - 1] is None
    operator.sees("h1", "People confirmed: 1. Possibly more: 2")
    for name in "queue", "frame", "map":
        operator.view(name)
        operator.page.wait_for_timeout(400)
        operator.audit(name)
    assert all(url.startswith((address, "data:", "blob:")) for url in operator.asked)


@laptop_only
def test_a_held_key_judges_one_contact_and_tab_shows_where_it_is(visit, address, folder):
    first, second, third, *_ = queue(folder)
    page = (operator := visit(address).at(first)).page
    page.keyboard.down("x")
    operator.at(second)
    for _ in range(5):
        page.keyboard.down("x")
    page.keyboard.up("x")
    page.evaluate(_BOUNCE)
    operator.at(third).page.keyboard.press("z")
    operator.at(second)
    page.keyboard.press("ArrowUp")
    operator.at(first)
    assert verdicts(folder).count("false alarm") == 1
    reached = set()
    for _ in range(page.locator(":is(button, input, select, a, [tabindex]):visible").count()):
        page.keyboard.press("Tab")
        name, outline = page.evaluate(
            "(e => [e.outerHTML, getComputedStyle(e).outline])(document.activeElement)"
        )
        assert name.startswith("<body") or outline == "rgb(10, 88, 202) solid 3px"
        reached.add(name)
    assert len(reached) > 25
    page.keyboard.press("?")
    operator.audit("keys")


def test_two_browsers_see_each_others_verdicts_and_notes_stay_text(visit, address, folder):
    first = queue(folder)[0]
    one, other = (visit(address).at(first) for _ in range(2))
    one.page.fill("#note", HOSTILE)
    other.page.focus("#note")
    one.page.click("[data-verdict=person]")  # while the note is still to be saved
    other.sees("#banner", f"Judged a person: #{first}")
    other.sees("#card .tag", "Person")
    other.sees("#card .said", HOSTILE)
    expect(other.page.locator("#note")).to_have_value(HOSTILE)
    assert not other.page.locator("#injected").count()
    other.audit("judged")
    other.page.click("[data-verdict='false alarm']")
    other.sees("#failed", "someone else has just judged")
    assert verdicts(folder)[first - 1] == "person"
    other.at(first).page.click("[data-verdict=unsure]")
    one.sees("#progress", "1 of 5")
    other.sees("#said", "unsure")
    assert Journal(folder).read().notes == {first: HOSTILE}


def test_a_verdict_that_is_not_on_the_disk_is_not_shown_as_done(visit, folder, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    first = queue(folder)[0]
    with serving(Archive(folder), "127.0.0.1", 0) as (address,):
        operator = visit(address).at(first)
        monkeypatch.setattr(Journal, "add", full)
        operator.do("x", "False alarm")
        operator.sees("#failed", "NOT saved: the disk says: No space left")
        monkeypatch.undo()
    operator.at(first).sees("#offline", "No connection")
    operator.do("x", "False alarm")
    operator.sees("#failed", "NOT saved: the survey's computer does not answer")
    operator.at(first).sees("#progress", "0 of 5")
    operator.audit("failed")
    with serving(Archive(folder), "127.0.0.1", int(re.search(r":(\d+)", address)[1])):
        expect(operator.page.locator("#offline")).to_be_hidden()
        operator.at(first).do("x", "False alarm")
        operator.sees("#progress", "1 of 5")


def test_stepping_through_the_frames_and_adding_someone_who_was_missed(visit, address, folder):
    page = (operator := visit(address).at(queue(folder)[0])).page
    operator.view("queue")
    page.click("#row-2")
    operator.at(2).view("frame")
    operator.sees("#caption", "Sighting 1 of 16")
    operator.do("]", "Later sighting")
    operator.sees("#caption", "Sighting 2 of 16")
    for _ in range(MISSED_IN - 6):
        operator.do("ArrowRight", "Frame after")
    operator.sees("#caption", f"frame {MISSED_IN},")
    operator.do("0", "Whole")
    operator.do("m", "Add person")
    operator.audit("marking")
    box = page.locator("#frame canvas").bounding_box()
    scale = min(box["width"] / 640, box["height"] / 360)
    x = box["x"] + box["width"] / 2 + scale * (MISSED_AT[0] - 320)
    y = box["y"] + box["height"] / 2 + scale * (MISSED_AT[1] - 180)
    if operator.screen == "phone":
        page.touchscreen.tap(x, y)
    else:
        page.mouse.move(x - 8, y - 8)
        page.mouse.down()
        page.mouse.move(x + 8, y + 8)
        page.mouse.up()
    operator.at(FIRST_ADDED).view("contact")
    place = map(float, page.inner_text("#card .decimal").split(","))
    assert miss_m(Position(*place), MISSED) < 1
    operator.audit("added")


def test_handing_over_the_chosen_contacts(visit, address, folder):
    order, rows = queue(folder), Archive(folder).board().entries
    page = (operator := visit(address).at(order[0])).page
    page.context.grant_permissions(["clipboard-read"])
    operator.do("ArrowDown", "Next")
    operator.at(order[1]).do("c", "Choose for hand-over")
    operator.do("h", "Hand over")
    page.fill("#from", "33 55,5 S 71 43 W")
    page.keyboard.press("Enter")
    row = rows[order[1]]
    bearing, _, metres = Geod(ellps="WGS84").inv(
        -71 - 43 / 60, -33.925, row["longitude"], row["latitude"]
    )
    operator.sees("#read-out", f"{bearing:03.0f}° true, {metres / 1852:.2f} NM ({metres:.0f} m)")
    operator.sees("#read-out", "3 3 degrees, 5 3 decimal 9")
    operator.audit("hand_over")
    with page.expect_download() as download:
        page.click("text=GPX")
    (waypoint,) = gpxpy.parse(Path(download.value.path()).read_text()).waypoints
    assert miss_m(waypoint, PEOPLE[order[1] - 1]) < 1
    page.click("text=Copy as text")
    assert f"{row['latitude']:.6f}, {row['longitude']:.6f}" in page.evaluate(
        "navigator.clipboard.readText()"
    )
    page.fill("#from", "33 55 71 43")
    page.keyboard.press("Enter")
    operator.sees("#from-said", "not a position")
    assert "true" not in page.inner_text("#read-out")


@laptop_only
def test_positions_as_people_type_them(visit, address):
    cases = {
        "54.5, -7.25": (54.5, -7.25),
        **dict.fromkeys(["54,7", "54°30'", "54 00.018", "54.00.018N 7.00.050E"]),
        "54,5 -7,25": (54.5, -7.25),
        "54°30.000'N 007°15.000'W": (54.5, -7.25),
        "s54 30 e7 15": (-54.5, 7.25),
        "7°15′36″E, 54°30′00″N": (54.5, 7.26),  # noqa: RUF001
        **dict.fromkeys(
            ["54 30 7 15", "54 61 N 7 E", "91, 7", "-54 S 7 E", "54 N 7 N", "5430.0N 00715.0E"]
        ),
    }
    read = "async texts => texts.map((await import('/static/places.js')).read)"
    places = visit(address).page.evaluate(read, [*cases])
    for place, wanted in zip(places, cases.values(), strict=True):
        assert (place and tuple(place.values())) == (wanted and pytest.approx(wanted))


def test_contacts_that_are_possibly_one_are_joined_and_parted(visit, flown, tmp_path):
    def diving(_, numbers=iter(range(99))):  # noqa: B008
        number = next(numbers)
        return boxes_at((320, 20 + 22.8 * number) if number in (0, 1, 13, 14) else (), size=12)

    video, setup = flown.parent / "a.mp4", Setup(70, takeoff_m=0)
    folder = surveyed(video, tmp_path, setup, diving, max_frames=16, every_frame=True).folder
    with serving(Archive(folder), "127.0.0.1", 0) as (address,):
        operator = visit(address)
        operator.sees("h1", "Possible people: 1 to 2")
        operator.sees("#members", "Join")
        operator.page.locator("#group").scroll_into_view_if_needed()
        operator.audit("group")
        operator.do("g", "Join all")
        expect(operator.page.locator("h1")).to_have_text("Possible people: 1 so far")
        operator.sees("#members", "Joined")
        operator.do("s", "Part")
        expect(operator.page.locator("h1")).to_have_text("Possible people: 2 so far")


def test_an_empty_search_shows_its_frames_and_what_was_not_searched(visit, flown, tmp_path):
    (cut := tmp_path / "<b>cut.jpg").write_bytes(b"\xff\xd8")
    flight = [flown.parent / "a.mp4", cut]
    folder = surveyed(
        flight, tmp_path / "out", Setup(70, takeoff_m=0), lambda _: boxes_at(())
    ).folder
    with serving(Archive(folder), "127.0.0.1", 0) as (address,):
        operator = visit(address)
        operator.sees("h1", "none found")
        operator.sees("#empty", "A detector misses people")
        operator.view("frame")
        operator.sees("#caption", "frame 0")
        operator.view("contact")
        operator.audit("empty")
        operator.page.click("text=Not all searched")
        operator.sees("#warning-list", "<b>cut.jpg was not searched")
        operator.audit("warnings")


def test_a_survey_of_format_1(visit, tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "stored/format_1/survey", tmp_path / "old")
    with serving(Archive(folder), "127.0.0.1", 0) as (address,):
        operator = visit(address).at(queue(folder)[0])
        operator.sees("#frame .message", "format 1 keeps no frames")
        operator.do("p", re.compile("^Person"))
        operator.sees("h1", "People confirmed: 1")
        operator.audit("format_1")


@laptop_only
def test_tiles_come_only_from_the_source_that_was_named(visit, folder):
    with serving(Archive(folder), "127.0.0.1", 0, "http://127.0.0.1:9/{z}/{x}/{y}.png") as (
        address,
    ):
        page = visit("about:blank").page
        page.route("http://127.0.0.1:9/**", lambda route: route.fulfill(body=b""))
        with page.expect_request(re.compile(r":9/19/")) as first:
            page.goto(address)
            page.click("[data-do=mapIn]", click_count=3)
    x, y = map(int, re.findall(r"\d+", first.value.url)[-2:])
    assert abs(x - 157723) < 6 and abs(y - 314675) < 6  # by OpenStreetMap's formula


@laptop_only
def test_a_page_left_open_takes_nothing_over_to_the_next_survey(visit, folder, flown, tmp_path):
    other = surveyed(flown.parent / "a.mp4", tmp_path / "next", max_frames=8).folder
    Journal(other).add({"do": "verdict", "id": 2, "verdict": "person"})
    with serving(Archive(folder), "127.0.0.1", 0) as (address,):
        (operator := visit(address).at(queue(folder)[0])).do("x", None)
        operator.sees("#progress", "1 of 5")
    with serving(Archive(other), "127.0.0.1", int(re.search(r":(\d+)", address)[1])):
        operator.sees("#progress", "1 of 2")
        operator.at(1).do("z", None)
        operator.sees("#said", "nothing to undo")
