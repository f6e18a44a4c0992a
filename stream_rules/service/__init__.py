"""The ingester, engine and follower loops."""
