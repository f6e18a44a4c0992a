"""The shops of a service: their health, and adding, changing and removing them."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta
from starlette.concurrency import run_in_threadpool
from starlette.responses import Response

from stream_rules.base.errors import BadInput
from stream_rules.base.faults import explain
from stream_rules.service.admin import shop_list
from stream_rules.service.admin.shop_list import NoSuchShop, ShopChanges, ShopExists
from stream_rules.service.profile import Profile, TokenName
from stream_rules.service.settings import EngineSettings
from stream_rules.service.shops import Shops
from stream_rules.store.shop import Shop
from stream_rules.web.access import Refusal
from stream_rules.web.routing import Request, Routes, json_response
from stream_rules.web.waiting import until_known, until_looked

T = TypeVar("T")

_MAX_BODY = 1 << 20
_NOT_STORED = {"cache-control": "no-store"}

routes = Routes()

Name = Annotated[str, Meta(description="The shop's name")]


class ShopSettings(msgspec.Struct, forbid_unknown_fields=True):
    """What is left out stays as it is."""

    window: str | None = None
    min_support: float | None = None
    min_count: int | None = None
    auto_thresholds: bool = False
    max_length: int | None = None
    keep: str | None = None
    holdout: float | None = None
    customers: Annotated[bool | None, Meta(description="false erases those stored")] = None
    cors_origins: list[str] | None = None
    secrets: Annotated[
        dict[str, str | None],
        Meta(description=f"null deletes one. Names: {', '.join(shop_list.SECRET_NAMES)}"),
    ] = {}


@routes.add("GET", "/v1/shops")
def list_shops(request: Request) -> object:
    """Each shop's health. A shop's own token gets only that shop."""
    shops = request.shops
    names = shops.names if request.opens_all_shops else [request.shop_name]
    feeds = shops.feeds if request.opens_all_shops else {}
    return {
        "shops": [_row(shops, name) for name in names],
        "own_shop": None if request.opens_all_shops else request.shop_name,
        **{name: feed.status() for name, feed in feeds.items()},
    }


@routes.add("POST", "/v1/shops", body_type=ShopSettings)
async def add_shop(request: Request, name: Name) -> Response:
    """Add a shop. The answer has its tokens, which cannot be read again. The body may be empty."""
    _check_manages_shops(request)
    changes = await _changes_in(request)
    try:
        tokens = await run_in_threadpool(
            shop_list.add_shop, request.shops.process.store, name, changes
        )
    except ShopExists as error:
        raise Refusal(409, str(error)) from None
    await until_known(request.shops, name)
    return json_response({"name": name, **tokens}, 200, _NOT_STORED)


@routes.add("PATCH", "/v1/shops", body_type=ShopSettings)
async def change_shop(request: Request, name: Name) -> object:
    """Change a shop's settings, CORS origins or secrets."""
    _check_manages_shops(request)
    changes = await _changes_in(request)
    await _with_shop(request.shops, name, lambda shop: shop_list.change_shop(shop, changes))
    return _row(request.shops, name)


@routes.add("POST", "/v1/shops/tokens")
async def replace_tokens(request: Request, name: Name, token: list[TokenName]) -> Response:
    """Replace tokens, which a shop may do for itself. The old ones stop working within a second."""
    if name != request.shop_name or not request.known_site:
        _check_manages_shops(request)
    tokens = await _with_shop(request.shops, name, lambda shop: Profile(shop).replace_tokens(token))
    return json_response({"name": name, **tokens}, 200, _NOT_STORED)


@routes.add("DELETE", "/v1/shops")
async def remove_shop(
    request: Request,
    name: Name,
    confirm: Annotated[bool, Meta(description="Without it, 409 says what would go")] = False,
) -> object:
    """Remove a shop, and delete all of it."""
    _check_manages_shops(request)
    if not confirm:
        effect = await _with_shop(request.shops, name, shop_list.describe_removal)
        raise Refusal(409, f"{effect}: to go on, add confirm=true")
    await _with_shop(request.shops, name, shop_list.remove_shop)
    await until_looked(request.shops)
    return {"removed": name}


def _check_manages_shops(request: Request) -> None:
    if not request.opens_all_shops:
        raise Refusal(403, "this needs the service's own admin token, not a shop's")
    if not request.shops.process.all_shops:  # its token must not open the store's other shops
        raise Refusal(404, "this process was started without --all-shops")


async def _changes_in(request: Request) -> ShopChanges:
    try:
        given = msgspec.json.decode(await request.body(_MAX_BODY) or b"{}", type=ShopSettings)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise BadInput(
            f"the body is not a shop's settings: {explain(error, ShopSettings)}"
        ) from None
    options = msgspec.structs.asdict(given)
    origins, secrets = options.pop("cors_origins"), options.pop("secrets")
    return ShopChanges(EngineSettings.from_options(**options), origins, secrets)


async def _with_shop(shops: Shops, name: str, work: Callable[[Shop], T]) -> T:
    def run() -> T:
        result = work(shop_list.existing_shop(shops.process.store, name))
        if service := shops.services.get(name):
            service.profile.read()  # so that the change holds here from the next request on
        return result

    try:
        return await run_in_threadpool(run)
    except NoSuchShop as error:
        raise Refusal(404, str(error)) from None


def _row(shops: Shops, name: str) -> dict[str, Any]:
    if not (service := shops.services.get(name)):
        return {"name": name, "ready": False, "store_error": shops.failures.get(name)}
    return shop_list.summary_of(name, service.known_status(), service.profile)
