"""Scores a diagnosis against labels."""

from tefd_tf.evaluation.results import Evaluation, EventSummary, FaultResult, evaluate

__all__ = ["Evaluation", "EventSummary", "FaultResult", "evaluate"]
