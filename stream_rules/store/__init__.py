"""Redis and the embedded file: keys and formats."""
