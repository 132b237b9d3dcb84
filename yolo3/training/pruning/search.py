"""The rounds of `prune`: cut, fine-tune and measure, until the goal is met or nothing more can be won."""

import logging
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from yolo3.errors import Yolo3Error, counted
from yolo3.inference.engines import Precision
from yolo3.inference.measuring import scoring_detector
from yolo3.models.keras.keras_import import keras
from yolo3.models.metadata import encode_metadata
from yolo3.models.network import Network
from yolo3.training.callbacks import map_of
from yolo3.training.data import Examples, data_digest
from yolo3.training.devices import Devices
from yolo3.training.output import split_lists
from yolo3.training.pruning.channels import trace_channels
from yolo3.training.pruning.choosing import choose
from yolo3.training.pruning.cost import Stopwatch, TimeEstimate, flops
from yolo3.training.pruning.cutting import cut
from yolo3.training.pruning.plan import PruningPlan
from yolo3.training.pruning.progress import Candidate, Figures, Progress, Round, progress_to_resume
from yolo3.training.pruning.recovery import Recovery

log = logging.getLogger(__name__)

_PROBING_STEPS = 8  # to learn the original's gradients
_TIMING_NOISE, _MAP_NOISE = 1.03, 0.01
_LONGER = 2  # times the steps, for a round that lost too much and for the last model


class Search:
    def __init__(
        self, original: Network, training: Examples, validation: Examples, plan: PruningPlan, precision: Precision
    ) -> None:
        self._training, self._validation, self._plan = training, validation, plan
        self._original, self._steps = original, plan.steps_in_a_round(len(training.paths))
        self._devices = Devices(precision)
        self._recovery = Recovery(original, training, self._devices, plan)
        self._stopwatch = Stopwatch(original, self._recovery.canvas, float32=precision == "float32")

    def run(self, output: Path, resume: bool, force: bool) -> Progress:
        lists = split_lists(output, self._training, self._validation)
        progress = progress_to_resume(output, self._job(), force) if resume else None
        images = counted(len(self._training.paths), "image")
        resuming = f"; resuming after round {len(progress.rounds) - 1}" if progress else ""
        log.info(f"Training on {images} and validating on {len(self._validation.paths)}, on {self._devices}{resuming}")
        progress = progress or self._start()
        while not progress.finished:
            keras.utils.set_random_seed((self._plan.seed + len(progress.rounds)) % 2**32)
            if narrower := self._narrower(progress):
                self._try(narrower, progress)
            else:
                self._finish(progress)
            progress.save(output)
            if not progress.finished:
                progress.publish(output, lists)
        progress.publish(output, lists)  # also for a finished run, which may have been killed just before this
        return progress

    def _job(self) -> dict[str, Any]:
        model = self._original.weights_id() + encode_metadata(replace(self._original, trained_on=frozenset()))
        return {"data": data_digest(self._training, self._validation), "model": model, **asdict(self._plan)}

    def _start(self) -> Progress:
        network = self._original
        figures = Figures(self._stopwatch.seconds(), flops(network), network.parameter_count, self._map(network))
        log.info("The original: %s", figures)
        if self._plan.allows(figures.map, 0) and not self._plan.speedup:
            log.warning(
                "The model finds almost nothing in these images, so any cut will pass; `train` it on them first."
            )
        statistics = self._recovery(network, range(_PROBING_STEPS), learning=False).statistics
        return Progress(self._job(), [Round(figures, True, network.weights_id())], Candidate(network, statistics))

    def _narrower(self, progress: Progress) -> Network | None:
        network, statistics = progress.best
        channels = trace_channels(network)
        least = TimeEstimate(network).least_share(channels)
        share = self._plan.next_share(least, progress.speedup, sum(not each.kept for each in progress.rounds))
        return cut(network, channels, choose(network, channels, statistics, share), statistics) if share else None

    def _try(self, network: Network, progress: Progress) -> None:
        seconds = progress.original.seconds / self._stopwatch.speedup(network)
        is_faster = seconds < progress.figures.seconds * _TIMING_NOISE
        if not self._plan.speedup:  # or a gain that cannot be measured would be paid for in mAP
            is_faster &= seconds * _TIMING_NOISE < progress.original.seconds
        for steps in (self._steps, _LONGER * self._steps):
            candidate, figures = self._tuned(network, seconds, progress, steps)
            network, is_accurate = candidate.network, self._plan.allows(progress.original.map, figures.map)
            if is_accurate or not is_faster:
                break
        self._record(candidate, figures, progress, is_faster and is_accurate)

    def _finish(self, progress: Progress) -> None:
        if progress.figures.parameters < progress.original.parameters:
            log.info("Fine-tuning the last model once more.")
            steps = _LONGER * _LONGER * self._steps
            candidate, figures = self._tuned(progress.best.network, progress.figures.seconds, progress, steps)
            is_no_worse = figures.map > progress.figures.map - _MAP_NOISE
            self._record(
                candidate, figures, progress, is_no_worse and self._plan.allows(progress.original.map, figures.map)
            )
        progress.finished = True

    def _tuned(self, network: Network, seconds: float, progress: Progress, steps: int) -> tuple[Candidate, Figures]:
        candidate = self._recovery(network, range(progress.steps_done, progress.steps_done + steps))
        progress.steps_done += steps
        if not all(weights.is_finite() for weights in candidate.network.weights):
            raise Yolo3Error(f"the loss became NaN in round {len(progress.rounds)}; try a lower `learning_rate`")
        return candidate, Figures(seconds, flops(network), network.parameter_count, self._map(candidate.network))

    def _map(self, network: Network) -> float:
        return map_of(scoring_detector(network, gpu_num=0), self._validation)

    def _record(self, candidate: Candidate, figures: Figures, progress: Progress, kept: bool) -> None:
        speedup, verdict = progress.original.seconds / figures.seconds, "" if kept else " (undone)"
        log.info("Round %d: %.2fx as fast, %s%s", len(progress.rounds), speedup, figures, verdict)
        progress.rounds.append(Round(figures, kept, candidate.network.weights_id()))
        if kept:
            progress.best = candidate
