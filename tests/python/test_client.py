"""What only a client does: requests that fail, tokens, and large adds."""

import subprocess
import sys

import httpx
import pytest

from stream_rules import BadInput, Client, ServiceError
from stream_rules.python import client as client_module
from tests.services import running


class Flaky(httpx.HTTPTransport):
    """Each fault in turn befalls a request after the service has taken it."""

    def __init__(self, *faults):
        super().__init__()
        self.faults, self.requests = list(faults), 0

    def handle_request(self, request):
        response = super().handle_request(request)
        response.read()
        self.requests += 1
        fault = self.faults.pop(0) if self.faults else None
        if isinstance(fault, Exception):
            raise fault
        return fault or response


def without_waiting(client):
    pauses = []
    client._transport.pause = pauses.append
    return pauses


def test_a_request_that_is_repeated_counts_once(connect):
    busy = httpx.Response(503, headers={"retry-after": "7"})
    client = connect(transport=Flaky(httpx.ReadTimeout("late"), httpx.Response(502), busy))
    pauses = without_waiting(client)
    order = {"id": 1, "items": [{"id": "jam", "quantity": 2}]}
    refund = {"type": "refund", "id": 1, "items": [{"id": "jam", "quantity": 1}]}
    click = {"type": "view", "visitor": "v", "item": "tea"}
    assert client.add([["tea", "mug"], ["tea", "mug"], order, refund, click]).accepted == 5
    assert pauses[0] <= pauses[1] < pauses[2] == 7
    status = client.status()
    assert (status["events"], status["baskets"], status["viewed"]["baskets"]) == (20, 3, 1)
    client.add([["tea", "mug"], ["tea", "mug"]])  # the same again is new orders
    assert client.recommend("tea")[0].count == 4


def test_a_large_add_goes_in_parts_and_says_how_far_it_came(connect, monkeypatch):
    monkeypatch.setattr(client_module, "_EVENTS_AT_ONCE", 10)
    orders = [{"id": number, "items": ["tea"]} for number in range(35)]
    orders[31]["time"] = "2999-01-01"
    flaky = Flaky(None, None, *[httpx.ConnectError("refused")] * 3)
    client = connect(transport=flaky, retries=2)
    without_waiting(client)
    with pytest.raises(ServiceError, match="The first 20 of 35 events are stored"):
        client.add(orders)
    added = client.add(orders)
    assert (added.accepted, added.rejected[0].position, flaky.requests) == (34, 31, 5 + 4)
    assert client.status()["baskets"] == 34


def test_a_token_opens_what_it_is_for_and_a_refusal_is_not_repeated(connect):
    flaky = Flaky()
    sender = connect("ingest_token", transport=flaky)
    assert sender.add([["tea"]]).accepted == 1
    for client, status in ((sender, 403), (connect("wröng"), 401)):
        with pytest.raises(ServiceError) as refused:
            client.hide("tea")
        assert refused.value.status == status
    assert flaky.requests == 2


def test_a_service_of_one_shop_and_its_own_filters(tmp_path):
    with running(tmp_path / "store.db", filters={"min_confidence": 0.5}) as http:
        url = str(http.base_url).replace("//", "//user:secret@")
        with Client(url, trust_env=False, retries=0) as client:
            client.add([["tea", "mug"]] * 3 + [["tea", "pot"]] * 2 + [["jam"]] * 5)
            assert [one.item for one in client.recommend("tea")] == ["mug"]
            assert len(client.rules(left="tea")) == 1
            assert len(client.rules(left="tea", min_confidence=None)) == 2
            assert "secret" not in repr(client)


def test_what_is_no_service_is_named():
    page = httpx.MockTransport(lambda _: httpx.Response(200, text="<html>"))
    with pytest.raises(ServiceError, match="does not answer /v1/status as"):
        Client(transport=page, trust_env=False).status()
    with pytest.raises(BadInput, match="a URL such as"):
        Client("localhost:8000")


def test_a_client_loads_no_numba(connect, service):
    script = f"""
import sys
from stream_rules import Client
client = Client({connect()._transport.address!r}, sys.argv[1], trust_env=False)
client.add([["tea", "mug"], ["tea", "mug"], ["jam"]])
assert client.recommend("tea") == client.recommend_many(["tea", "jam"])[0] != []
assert not {{"numba", "polars"}} & set(sys.modules)
assert len(client.rules().to_polars(names=True)) == 2 and client.recommend("tea").to_polars().height
assert "numba" not in sys.modules
"""
    token = service.headers["authorization"].split()[1]
    subprocess.run([sys.executable, "-c", script, token], check=True)


def test_a_client_says_how_its_shop_is_saved(connect):
    for method in (connect().save, Client.load):
        with pytest.raises(BadInput, match="stream-rules backup"):
            method("shop.db")


def test_an_ingest_token_adds_a_file_without_comparing_its_ids(connect, tmp_path):
    (tmp_path / "orders.csv").write_text("order_id,sku\n1,tea\n1,mug\n")
    assert connect("ingest_token").add(tmp_path / "orders.csv").accepted == 1
