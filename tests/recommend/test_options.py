"""A lookup's options are declared once, and Python, HTTP and the command take them from there."""

import inspect

import pytest

from stream_rules import BadInput, Recommender
from stream_rules.cli import lookups
from stream_rules.cli.commands import as_command
from stream_rules.recommend.cart import Answer, CartQuery, LookupOptions
from stream_rules.web.parameters import QueryParameters
from stream_rules.web.routes.lookups import recommendations

OPTIONS = {
    "kind": "viewed",
    "fill": True,
    "sort": "lift",
    "min_lift": 1.5,
    "min_confidence": 0.25,
    "category": "Tea",
    "exclude": ("a", "b"),
}


@pytest.mark.parametrize("command", [lookups.recommend, lookups.export])
def test_the_commands_have_every_option(command):
    options = inspect.signature(as_command(command)).parameters
    assert set(LookupOptions.__struct_fields__) <= set(options)


def test_python_and_http_ask_the_same_query(monkeypatch):
    expected = CartQuery(["mug", "tea"], 3, **OPTIONS)
    parameters = QueryParameters([inspect.signature(recommendations).parameters["query"]])
    query = b"item=tea&item=mug&limit=3&kind=viewed&fill=true&sort=lift&min_lift=1.5"
    query += b"&min_confidence=0.25&category=Tea&exclude=b&exclude=a"
    assert parameters.read(query, {}, True) == {"query": expected}

    asked = []
    answer = Answer([])
    monkeypatch.setattr(
        "stream_rules.recommend.lookup.Lookup.recommend",
        lambda _, one, own: asked.append(one) or answer,
    )
    Recommender().recommend(["tea", "mug"], 3, **OPTIONS)
    assert asked == [expected]


def test_a_wrong_kind_is_refused_by_name():
    with pytest.raises(BadInput, match="bought or viewed"):
        Recommender().recommend("tea", kind="sold")
