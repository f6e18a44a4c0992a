"""The backtest: how well recommendations would have done on a shop's own later baskets."""

from stream_rules.analysis.evaluation.backtest import evaluate
from stream_rules.analysis.evaluation.model import Evaluation, Result

__all__ = ["Evaluation", "Result", "evaluate"]
