"""Baskets into itemset counts, full and incremental."""
