"""Everything that the page and the plots show, computed once."""

from yolo3.evaluation.diagnostics.error_kinds import analyse_errors
from yolo3.evaluation.diagnostics.similar_classes import Groups
from yolo3.evaluation.result import Evaluation
from yolo3.visualize.series import sample_curves


class Findings:
    def __init__(self, result: Evaluation, similar: Groups | None = None) -> None:
        self.result = result
        self.series = sample_curves(result)
        self.errors = analyse_errors(result, similar)
        self.kind_counts = self.errors.counts()
        self.gains = self.errors.gains()
        self.confusion = self.errors.confusion()
