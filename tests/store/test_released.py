"""A store of each released format still opens, whole. Never write these samples again."""

import shutil
from pathlib import Path

import pytest

from tests.services import running

SAMPLES = sorted((Path(__file__).parent / "released").iterdir())


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.stem)
@pytest.mark.parametrize("roles", [["server"], ["engine", "server"]], ids=["counts", "log"])
def test_a_released_store_opens(tmp_path, sample, roles):
    with running(shutil.copy(sample, tmp_path), roles, window="all") as client:
        rows = client.get("/v1/recommendations?item=tea").json()["recommendations"]
        status = client.get("/v1/status").json()
        (rejected,) = client.get("/v1/rejected").json()["rejected"]
    shown = [(row["name"], row.get("count")) for row in rows]
    assert shown == [("jam", None), ("Mug", 4), ("Teapot", 3)]
    assert (status["baskets"], status["viewed"]["baskets"]) == (6, 1)
    assert rejected["event"] == {"id": "bad"}
