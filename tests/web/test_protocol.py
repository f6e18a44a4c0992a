"""The lookups' short way gives what the ordinary one does."""

import re
import socket
from contextlib import suppress

import pytest


def exchange(client, data):
    with socket.create_connection(("127.0.0.1", client.base_url.port), timeout=30) as connection:
        answer = b""
        with suppress(ConnectionError):
            connection.sendall(data)
        with suppress(ConnectionError):
            while part := connection.recv(1 << 16):
                answer += part
    return answer


def request(line, *headers, body=""):
    return "\r\n".join([f"{line} HTTP/1.1", "host: localhost", *headers, "", body]).encode()


@pytest.mark.parametrize(
    "path",
    ["recommendations?item=tea&key=front", "bundles?item=tea&key=wrong", "bundles?key=front"],
)
def test_both_ways_answer_alike(start, path):
    client = start(secrets={"storefront_key": "front"}, origins=("https://shop.example",))
    client.headers["origin"] = "https://shop.example"
    short, ordinary = (
        client.get(f"/v1/{path}", headers={"connection": way}) for way in ("keep-alive", "close")
    )
    unlike = dict.fromkeys(["date", "connection", "content-length"])
    assert short.status_code == ordinary.status_code
    assert dict(short.headers) | unlike == dict(ordinary.headers) | unlike
    assert short.json() | {"age_seconds": 0} == ordinary.json() | {"age_seconds": 0}


def test_pipelined_requests_are_answered_in_order(client):
    order, lookup = '{"items": ["tea", "mug"]}', "GET /v1/recommendations?item=tea&limit=1"
    answer = exchange(
        client,
        request(lookup, "content-length: 2", body="{}")
        + request("POST /v1/events?wait=true", f"content-length: {len(order)}", body=order)
        + request(lookup)
        + request("GET /healthz", "connection: close"),
    )
    found = re.findall(rb'"count":\d|"accepted"|"alive"', answer)
    assert found == [b'"count":5', b'"accepted"', b'"count":6', b'"alive"']


def test_an_endless_head_is_refused(client):
    assert b" 414 " in exchange(client, request("GET /v1/recommendations?item=" + "a" * 70_000))
    endless = request("GET /healthz")[:-2] + b"cookie: " + b"a" * 300_000
    assert b" 431 " in exchange(client, endless)
    assert client.get("/healthz").status_code == 200


def test_a_fault_in_a_lookup_is_a_server_error(client, monkeypatch):
    monkeypatch.setattr(client.service, "age", lambda: 1 / 0)
    assert client.get("/v1/recommendations?item=tea").status_code == 500
