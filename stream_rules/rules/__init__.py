"""Counts into rules, measures and rankings."""
