import pytest

from tests.services import running

TEA = [["tea", "mug", "pot"]] * 3 + [["tea", "mug"]] * 2 + [["bread", "jam"]] * 5


@pytest.fixture
def start(tmp_path, request):
    """Starts a service that holds TEA."""

    def start(**options):
        manager = running(tmp_path / "store.db", **options)
        client = manager.__enter__()
        request.addfinalizer(lambda: manager.__exit__(None, None, None))
        token = options.get("secrets", {}).get("admin_token")
        headers = {"authorization": f"Bearer {token}"} if token else {}
        orders = [{"items": items} for items in TEA]
        client.post("/v1/events?wait=true", json=orders, headers=headers).raise_for_status()
        return client

    return start


@pytest.fixture
def client(start):
    return start()
