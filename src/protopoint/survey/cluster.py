"""Tasks on a Ray cluster, whose machines see the inputs and the output folder at the same paths."""

import logging
import os
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any
from unittest.mock import patch

from protopoint.errors import FileError, SettingError
from protopoint.support.extras import how_to_install
from protopoint.support.threads import set_threads, thread_count
from protopoint.survey.job import Call, Job, Task

_RETRIES = 3  # of a task whose worker died
_QUEUED = 2000  # tasks at once
_MULTI_NODE = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"  # 0 keeps Ray on loopback, on Linux too; read when Ray is imported
# Even with its statistics off, Ray asks the clouds' metadata services where it runs, and has no setting for that.
# It asks through `requests`, which gives up on a proxy with no host before it opens a socket.
OFFLINE = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "no_proxy": "",
    "NO_PROXY": "",
    "http_proxy": "http://",
    "https_proxy": "http://",
}
_ONE_CORE = dict.fromkeys(("OMP_NUM_THREADS", "RAYON_NUM_THREADS", "POLARS_MAX_THREADS"), "1")

_jobs: dict[tuple[object, ...], Job] = {}  # a worker's latest, whose model stays loaded


def worker_device(device: str, cluster_has_gpus: bool) -> tuple[str, int]:
    """The device of a task, and the GPUs to reserve for it. Ray shows a task only the GPU that it has reserved."""
    if device.startswith("cuda"):
        return "cuda", 1
    if device == "auto":
        return ("auto", 1) if cluster_has_gpus else ("cpu", 0)
    return device, 0


@contextmanager
def open_cluster(job: Job, address: str) -> Iterator[Callable[[Task, list[Call]], Iterator[Any]]]:
    with _connected(address) as ray:
        device, gpus = worker_device(job.device, ray.cluster_resources().get("GPU", 0) > 0)
        sent = ray.put(job.portable(device))
        remote = ray.remote(num_cpus=1, num_gpus=gpus, max_calls=0, max_retries=_RETRIES)(_work)

        def run(task: Task, calls: list[Call]) -> Iterator[Any]:
            started = (remote.remote(task, sent, call) for call in calls)
            running = deque(islice(started, _QUEUED))
            for call in calls:
                try:
                    outcome = ray.get(running.popleft())
                except ray.exceptions.RayTaskError:  # a fault of ours, which shows as it would without Ray
                    raise
                except ray.exceptions.RayError as error:
                    outcome = FileError(f"{call.name}: its worker kept dying ({type(error).__name__})")
                running.extend(islice(started, 1))
                yield outcome

        yield run


def _work(task: Task, job: Job, call: Call) -> Any:
    os.environ.update(_ONE_CORE)
    set_threads(1)
    key = (job.fingerprint, job.device, job.kind, *job.products.items())
    if key not in _jobs:
        _jobs.clear()
    return _jobs.setdefault(key, job).attempt(task, call)


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    """A connection that the caller has opened is used as it is, and left open."""
    local = address == "local"
    if local and "ray" not in sys.modules:
        os.environ[_MULTI_NODE] = "0"
    try:
        import ray
    except ImportError:
        raise SettingError(f"--ray needs Ray: {how_to_install('ray')}") from None
    if ray.is_initialized():
        yield ray
        return
    if local and os.environ.get(_MULTI_NODE, str(int(sys.platform == "linux"))) != "0":
        raise SettingError(f"ray='local' would listen on the network: set {_MULTI_NODE}=0 before importing Ray")
    settings: dict[str, Any] = {"num_cpus": thread_count(), "include_dashboard": False} if local else {}
    try:
        with patch.dict(os.environ, OFFLINE if local else {}):  # which Ray's processes inherit
            ray.init(address, logging_level=logging.ERROR, **settings)
    except (ConnectionError, ValueError) as error:
        raise SettingError(f"--ray {address}: no cluster answers ({str(error).splitlines()[0]})") from None
    try:
        yield ray
    finally:
        ray.shutdown()
