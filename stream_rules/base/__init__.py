"""What every other package builds on: arrays, baskets, item codes, errors, compilation."""
