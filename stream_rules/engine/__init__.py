"""A batch and a time into count changes; the in-memory recommender."""
