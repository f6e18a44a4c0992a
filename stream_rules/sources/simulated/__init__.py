"""A simulated shop with known answers, for the demo and for tests."""

from stream_rules.sources.simulated.planted import Bundle, Change
from stream_rules.sources.simulated.products import Product
from stream_rules.sources.simulated.shop import SimulatedShop

__all__ = ["Bundle", "Change", "Product", "SimulatedShop"]
