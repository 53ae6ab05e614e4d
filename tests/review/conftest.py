import shutil

import pytest

from benchmarks.browser import chromium
from maritime_detr.review.app import make_app
from maritime_detr.review.archive import Archive
from maritime_detr.review.desk import Desk
from maritime_detr.review.server import serving
from tests.operator import SCREENS, Operator
from tests.reviewed import write_survey


@pytest.fixture(scope="session")
def flown(tmp_path_factory):
    return write_survey(tmp_path_factory.mktemp("flown"))


@pytest.fixture
def folder(flown, tmp_path):
    """A survey of the test's own, without verdicts."""
    return shutil.copytree(flown, tmp_path / "search")


@pytest.fixture
def client(folder):
    return make_app(Desk(Archive(folder)), None, None, None).test_client()


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(params=SCREENS)
def screen(request):
    return request.param


@pytest.fixture
def visit(browser, screen):
    """Opens an address in a browser of its own. No page may raise an error."""
    opened = []

    def open_(address):
        opened.append(Operator(browser, screen, address))
        return opened[-1]

    yield open_
    for operator in opened:
        operator.page.context.close()
    assert not [error for operator in opened for error in operator.errors]


@pytest.fixture
def address(folder):
    with serving(Archive(folder), "127.0.0.1", 0) as addresses:
        yield addresses[0]
