"""Tasks on a Ray cluster, whose machines see the inputs and the output folder at the same paths."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from typing import Any
from unittest.mock import patch

from protopoint.errors import SettingError
from protopoint.survey.job import Job
from protopoint.survey.plan import FilePair
from protopoint.survey.workers import Calls, Failure, Outcomes, Task, attempt
from protopoint.threads import set_threads, thread_count

_RETRIES = 3  # of a task whose worker died
_QUEUED = 2000  # tasks at once
_LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
_ONE_CORE = dict.fromkeys(("OMP_NUM_THREADS", "RAYON_NUM_THREADS", "POLARS_MAX_THREADS"), "1")

_jobs: dict[tuple[object, ...], Job] = {}  # a worker's latest, whose model stays loaded


@contextmanager
def open_cluster(job: Job, address: str) -> Iterator[Callable[[Task, Calls], Outcomes]]:
    with _connected(address) as ray:
        sent = ray.put(job.portable())
        gpus = int(job.device.startswith("cuda"))
        remote = ray.remote(num_cpus=1, num_gpus=gpus, max_calls=0, max_retries=_RETRIES)(_work)

        def run(task: Task, calls: Calls) -> Outcomes:
            waiting = iter(calls)
            running: dict[Any, FilePair] = {}
            while True:
                for item in islice(waiting, _QUEUED - len(running)):
                    running[remote.remote(task, sent, item, calls[item])] = item
                if not running:
                    return
                (ready,), _ = ray.wait(list(running))
                item = running.pop(ready)
                try:
                    outcome = ray.get(ready)
                except ray.exceptions.RayTaskError:  # a fault of ours, which shows as it would without Ray
                    raise
                except ray.exceptions.RayError as error:
                    outcome = Failure(f"{item.path}: its worker kept dying ({type(error).__name__})")
                yield item, outcome

        yield run


def _work(task: Task, job: Job, item: FilePair, arguments: tuple[Any, ...]) -> Any:
    os.environ.update(_ONE_CORE)
    set_threads(1)
    key = (job.fingerprint, job.device, job.aerial_only, job.objects)
    if key not in _jobs:
        _jobs.clear()
    return attempt(task, _jobs.setdefault(key, job), item, arguments)


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    """A connection that the caller has opened is used as it is, and left open."""
    with ExitStack() as stack:
        if address == "local":
            stack.enter_context(patch.dict(os.environ, _LOOPBACK_ONLY))
        try:
            import ray
        except ImportError:
            raise SettingError("--ray needs Ray: pip install '.[ray]'") from None
        if not ray.is_initialized():
            settings: dict[str, Any] = {}
            if address == "local":
                stack.enter_context(patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False))
                # Even with dashboard and statistics off, this server queries clouds' metadata services.
                stack.enter_context(patch("ray._private.node.Node.start_api_server"))
                settings = {"num_cpus": thread_count(), "include_dashboard": False}
            try:
                ray.init(address, logging_level=logging.ERROR, **settings)
            except (ConnectionError, ValueError) as error:
                raise SettingError(f"--ray {address}: no cluster answers ({str(error).splitlines()[0]})") from None
            stack.callback(ray.shutdown)
        yield ray
