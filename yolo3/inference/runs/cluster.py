"""Spreads a run over Ray workers, each with one loaded model. The results come back here to be written."""

import logging
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from itertools import count, islice
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any, NamedTuple

from yolo3.errors import Yolo3Error, counted
from yolo3.inference.runs.processing import Processor
from yolo3.inference.runs.recording import Processed
from yolo3.io.runs import Run

log = logging.getLogger(__name__)

_CORES_FOR_A_WORKER = 4
_IMAGES_FOR_A_TASK = {"CPU": 8, "GPU": 128}
_TASKS_FOR_A_WORKER = 2  # the next one is on its way while one runs
_TASKS_AHEAD = 8  # for each worker; this bounds the results that wait for an earlier one
_MAX_ATTEMPTS = 4


class _Job(NamedTuple):
    number: int
    paths: list[Path]
    attempt: int = 1


class _Greeting(NamedTuple):
    run: Run
    description: str
    messages: list[tuple[int, str]]  # what was logged while the model loaded


class _Worker:
    def __init__(self, make: Callable[[], Processor], folder: str, cores: int) -> None:
        self._make, self._folder, self._cores = make, folder, cores

    def start(self) -> _Greeting:
        if not Path(self._folder).is_dir():
            raise Yolo3Error(f"{self._folder}: a worker cannot see this folder; work on shared storage")
        os.chdir(self._folder)
        os.environ["YOLO3_THREADS"] = str(self._cores)
        records, logger = BufferingHandler(1000), logging.getLogger("yolo3")
        logger.addHandler(records)
        logger.setLevel(logging.INFO)
        self._processor = self._make()
        messages = [(record.levelno, record.getMessage()) for record in records.buffer]
        return _Greeting(self._processor.new_run(""), str(self._processor), messages)

    def files(self, paths: list[Path], source: str) -> list[Processed | str]:
        if not Path(source).is_dir():
            raise Yolo3Error(f"{source}: a worker cannot see the images; put them on shared storage")
        return list(self._processor.files(paths))


class Cluster:
    def __init__(self, ray: Any, make: Callable[[], Processor], gpus: int | None) -> None:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        available = int(sum(node.get("GPU", 0) for node in nodes))
        if gpus and gpus > available:
            raise Yolo3Error(f"`gpu_num` is {gpus}, but Ray finds {counted(available, 'GPU')}")
        gpus = available if gpus is None else gpus
        sizes = [int(node["CPU"]) for node in nodes if node.get("CPU", 0) >= 1]
        if not sizes:
            raise Yolo3Error("the Ray cluster has no node with a CPU to give")
        cores = min(_CORES_FOR_A_WORKER, *sizes)
        needs = {"num_gpus": 1, "num_cpus": 0} if gpus else {"num_cpus": cores}
        actor = ray.remote(_Worker).options(**needs)
        self._ray, self._chunk = ray, _IMAGES_FOR_A_TASK["GPU" if gpus else "CPU"]
        self._new_worker = lambda: actor.remote(make, str(Path.cwd()), cores)
        self._count = gpus or sum(size // cores for size in sizes)
        self._slots: deque[Any] = deque()  # a worker, once for each task that it can take
        self._running: dict[Any, tuple[Any, _Job | None]] = {}  # without a job, the worker is starting
        self._waiting: deque[_Job] = deque()
        self._done: dict[int, list[Processed | str]] = {}
        self._dead: set[Any] = set()
        self._failed_starts = 0
        self._greeting: _Greeting | None = None
        for _ in range(self._count):
            self._start_worker()
        log.info("Waiting for the first of %s to load the model.", counted(self._count, "Ray worker"))
        while not self._greeting:
            self._collect()
        self._run: Run = self._greeting.run

    def __str__(self) -> str:
        assert self._greeting
        return f"{self._greeting.description}, on {counted(self._count, 'Ray worker')}"

    def new_run(self, source: str) -> Run:
        self._run.source = source
        return deepcopy(self._run)

    def files(self, paths: Iterable[Path]) -> Generator[Processed | str]:
        """A worker gets tasks only once it has started, so one that cannot start does not delay the run."""
        jobs = self._jobs(iter(paths))
        ahead = deque[int]()
        while True:
            for job in islice(jobs, _TASKS_AHEAD * self._count - len(ahead)):
                self._waiting.append(job)
                ahead.append(job.number)
            if not ahead:
                return
            while self._slots and self._waiting:
                worker, job = self._slots.popleft(), self._waiting.popleft()
                self._running[worker.files.remote(job.paths, self._run.source)] = worker, job
            if ahead[0] in self._done:
                yield from self._done.pop(ahead.popleft())
            else:
                self._collect()

    def _jobs(self, paths: Iterator[Path]) -> Iterator[_Job]:
        numbers = count()
        while chunk := list(islice(paths, self._chunk)):
            yield _Job(next(numbers), chunk)

    def _start_worker(self) -> None:
        worker = self._new_worker()
        self._running[worker.start.remote()] = worker, None

    def _collect(self) -> None:
        finished, _ = self._ray.wait(list(self._running), timeout=0.5)
        for task in finished:
            worker, job = self._running.pop(task)
            try:
                result = self._ray.get(task)
            except self._ray.exceptions.RayTaskError as error:  # our own error, which any other worker would raise too
                raise error.cause from None
            except self._ray.exceptions.RayError:
                self._replace(worker, job)
                continue
            if job:
                self._done[job.number] = result
            else:
                self._greet(result)
            if worker not in self._dead:
                free_slots = 1 if job else _TASKS_FOR_A_WORKER
                self._slots += [worker] * free_slots

    def _greet(self, greeting: _Greeting) -> None:
        if not self._greeting:
            self._greeting = greeting
            for level, message in greeting.messages:
                log.log(level, "%s", message)
        first = self._greeting.run
        if (greeting.run.detector, greeting.run.model_sha256) != (first.detector, first.model_sha256):
            raise Yolo3Error(
                "the workers differ in model, engine or precision; give `engine` and `precision='float32'`"
            )

    def _replace(self, worker: Any, job: _Job | None) -> None:
        if job:
            attempts = job.attempt
        else:
            self._failed_starts += 1
            attempts = self._failed_starts // self._count
        if attempts >= _MAX_ATTEMPTS:
            raise Yolo3Error("the Ray workers keep dying; fix the cluster, then give `resume=True`")
        if job:
            self._waiting.appendleft(job._replace(attempt=job.attempt + 1))
        if worker not in self._dead:
            log.warning("A worker died. Its images go to the others, and a new one is asked for.")
            self._dead.add(worker)
            self._ray.kill(worker)
            self._slots = deque(each for each in self._slots if each is not worker)
            self._start_worker()


@contextmanager
def cluster(address: str, make: Callable[[], Processor], gpus: int | None = None) -> Iterator[Cluster]:
    """`address` is "local", "auto" or HOST:PORT. `make` loads the model, and is called in each worker."""
    os.environ.update(RAY_USAGE_STATS_ENABLED="0")
    if address == "local":  # Ray then listens on loopback, and does not probe for this machine's outside address
        os.environ.update(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
    try:
        import ray
    except ImportError as error:
        raise Yolo3Error("`cluster` needs Ray; in the project's folder, run: pip install '.[cluster]'") from error

    own = {"include_dashboard": False, "_node_ip_address": "127.0.0.1"} if address == "local" else {}
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **own)
    except (ConnectionError, ValueError) as error:
        raise Yolo3Error(f"{address}: no Ray cluster answers there; start one, or give `cluster='local'`") from error
    try:
        yield Cluster(ray, make, gpus)
    finally:
        ray.shutdown()
