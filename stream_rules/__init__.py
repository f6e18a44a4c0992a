"""Stream Rules: exact, streaming "bought together" rules."""
