"""Spreads a run over Ray workers, each with one loaded model. The results come back here to be written."""

import logging
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec

from yolo3.errors import Yolo3Error, counted
from yolo3.inference.processing import Processed, Processor
from yolo3.runs import Run

log = logging.getLogger(__name__)

_CORES_FOR_A_WORKER = 4
_IMAGES_FOR_A_TASK = {"CPU": 8, "GPU": 128}
_TASKS_FOR_A_WORKER = 2  # the next one is on its way while one runs
_TASKS_AHEAD = 8  # for each worker; this bounds the results that wait for an earlier one
_MAX_ATTEMPTS = 4


class _Worker:
    def __init__(self, make: Callable[[], Processor], folder: str, cores: int) -> None:
        self._make, self._folder, self._cores = make, folder, cores
        self._processor: Processor | None = None

    def _loaded(self) -> Processor:
        if self._processor is None:
            if not Path(self._folder).is_dir():
                raise Yolo3Error(f"{self._folder}: a worker cannot see this folder; work on shared storage")
            os.chdir(self._folder)
            os.environ["YOLO3_THREADS"] = str(self._cores)
            self._processor = self._make()
        return self._processor

    def new_run(self, source: str) -> tuple[Run, str]:
        return self._loaded().new_run(source), str(self._loaded())

    def files(self, paths: list[Path], expected: Run) -> list[Processed | str]:
        own = self._loaded().new_run(expected.source)
        if (own.detector, own.model_sha256) != (expected.detector, expected.model_sha256):
            raise Yolo3Error(
                "the workers differ in their model, engine or precision; give --engine and --precision float32"
            )
        if not Path(expected.source).is_dir():
            raise Yolo3Error(f"{expected.source}: a worker cannot see the images; put them on shared storage")
        return list(self._loaded().files(paths))


class Cluster:
    def __init__(self, ray: Any, make: Callable[[], Processor], gpus: int | None) -> None:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        available = int(sum(node.get("GPU", 0) for node in nodes))
        if gpus and gpus > available:
            raise Yolo3Error(f"--gpu-num is {gpus}, but Ray finds {counted(available, 'GPU')}")
        gpus = available if gpus is None else gpus
        sizes = [int(node["CPU"]) for node in nodes if node.get("CPU", 0) >= 1]
        if not sizes:
            raise Yolo3Error("the Ray cluster has no node with a CPU to give")
        cores = min(_CORES_FOR_A_WORKER, *sizes)
        needs = {"num_gpus": 1, "num_cpus": 0} if gpus else {"num_cpus": cores}
        actor = ray.remote(_Worker).options(**needs)
        self._ray, self._chunk = ray, _IMAGES_FOR_A_TASK["GPU" if gpus else "CPU"]
        self._start = lambda: actor.remote(make, str(Path.cwd()), cores)
        self._idle = deque([self._start() for _ in range(gpus or sum(size // cores for size in sizes))])
        self._count = len(self._idle)
        self._expected, self._description = self._get(self._idle[0].new_run.remote(""))

    def __str__(self) -> str:
        return f"{self._description}, on {counted(self._count, 'Ray worker')}"

    def _get(self, task: Any) -> Any:
        try:
            return self._ray.get(task)
        except self._ray.exceptions.RayTaskError as error:
            raise error.cause from None

    def new_run(self, source: str) -> Run:
        self._expected = msgspec.structs.replace(self._expected, source=source)
        return msgspec.convert(msgspec.to_builtins(self._expected), Run)

    def files(self, paths: Iterable[Path]) -> Generator[Processed | str, None, None]:
        """A task whose worker dies goes to another. A new worker gets work only once it has started."""
        remaining = iter(paths)
        chunks = enumerate(iter(lambda: list(islice(remaining, self._chunk)), []))
        slots = deque([*self._idle] * _TASKS_FOR_A_WORKER)
        again: deque[tuple[int, list[Path], int]] = deque()
        running: dict[Any, tuple[Any, tuple[int, list[Path], int] | None]] = {}
        done: dict[int, list[Processed | str]] = {}
        dead, issued, delivered, exhausted = set(), 0, 0, False
        while not exhausted or delivered < issued:
            while slots and (again or (not exhausted and issued - delivered < _TASKS_AHEAD * self._count)):
                if not again and not (exhausted := (chunk := next(chunks, None)) is None):
                    assert chunk
                    again.append((*chunk, 1))
                    issued += 1
                if again:
                    worker, job = slots.popleft(), again.popleft()
                    running[worker.files.remote(job[1], self._expected)] = worker, job
            for task in self._ray.wait(list(running), timeout=0.5)[0]:
                worker, finished = running.pop(task)
                try:
                    result = self._get(task)
                except (self._ray.exceptions.RayActorError, self._ray.exceptions.ObjectLostError) as error:
                    if finished is None or finished[2] == _MAX_ATTEMPTS:
                        raise Yolo3Error("the Ray workers keep dying; mend the cluster, then give --resume") from error
                    again.appendleft((finished[0], finished[1], finished[2] + 1))
                    if worker not in dead:
                        log.warning("A worker died. Its images go to the others, and a new one is asked for.")
                        dead.add(worker)
                        self._ray.kill(worker)
                        slots = deque(each for each in slots if each is not worker)
                        replacement = self._start()
                        running[replacement.new_run.remote("")] = replacement, None
                    continue
                if finished:
                    done[finished[0]] = result
                slots += [worker] * (0 if worker in dead else 1 if finished else _TASKS_FOR_A_WORKER)
            while delivered in done:
                yield from done.pop(delivered)
                delivered += 1


@contextmanager
def cluster(address: str, make: Callable[[], Processor], gpus: int | None = None) -> Iterator[Cluster]:
    """`address` is "local", "auto" or HOST:PORT. `make` loads the model, and is called in each worker."""
    os.environ.update(RAY_USAGE_STATS_ENABLED="0")
    if address == "local":  # Ray then listens on loopback, and does not probe for this machine's outside address
        os.environ.update(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
    try:
        import ray
    except ImportError as error:
        raise Yolo3Error("--cluster needs Ray; in the project's folder, run: pip install '.[cluster]'") from error

    own = {"include_dashboard": False, "_node_ip_address": "127.0.0.1"} if address == "local" else {}
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **own)
    except (ConnectionError, ValueError) as error:
        raise Yolo3Error(f"{address}: no Ray cluster answers there; start one, or give --cluster local") from error
    try:
        yield Cluster(ray, make, gpus)
    finally:
        ray.shutdown()
