"""Known answers that several tests hold the product against."""

# {Instant food products, soda} -> hamburger meat, by R's arules.
GROCERIES_TOP_RULE = {
    "count": 12,
    "support": 0.001220132,
    "confidence": 0.6315789,
    "coverage": 0.001931876,
    "leverage": 0.0011559,
    "conviction": 2.6240395,
    "interest": 0.5983303,
    "jaccard": 0.03592814,
    "cosine": 0.1522406,
    "kulczynski": 0.3341381,
    "odds_ratio": 51.70612,
    "chi_squared": 212.0251,
    "fisher_p": 6.116445e-14,
}
