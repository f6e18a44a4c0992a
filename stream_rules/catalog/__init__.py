"""Item details, the item map, hides and pins."""
