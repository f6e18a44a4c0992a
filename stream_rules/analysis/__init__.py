"""Market-basket analysis, drift, segments and the backtest."""
