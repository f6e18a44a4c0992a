"""The event model, the columnar batch and the shop platforms' payloads."""
