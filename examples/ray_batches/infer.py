"""Runs a model over many rows of input, in batches, on the workers of a Ray cluster."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import tidemill
from local_cluster import local_cluster

Arrays = dict[str, npt.NDArray[Any]]


class Worker:
    """Gets the model by pickling, and so compiles it once, for the processor that it runs on."""

    def __init__(self, function: tidemill.Function) -> None:
        self.function = function

    def run(self, batch: Arrays) -> Arrays:
        return self.function.run(batch)


def infer(function: tidemill.Function, inputs: Arrays, batch_size: int, workers: int, threads: int) -> Arrays:
    """Splits every input along its first axis, and joins the results in the same order."""
    import ray

    actor = ray.remote(num_cpus=threads)(Worker)
    pool = ray.util.ActorPool([actor.remote(function) for _ in range(workers)])
    rows = max(len(array) for array in inputs.values())
    batches = (
        {name: array[i : i + batch_size] for name, array in inputs.items()}
        for i in range(0, rows, batch_size)
    )
    parts = list(pool.map(lambda worker, batch: worker.run.remote(batch), batches))
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a program whose first axes may have any size")
    parser.add_argument("--weights", type=Path)
    parser.add_argument("--inputs", type=Path, required=True, help="a safetensors file of named inputs")
    parser.add_argument("--outputs", type=Path, required=True)
    parser.add_argument("--batch", type=positive, default=256)
    parser.add_argument("--workers", type=positive, default=2)
    parser.add_argument("--threads", type=positive, default=1, help="for each worker")
    parser.add_argument("--address", help="a running cluster; without it, one is started on this machine")
    options = parser.parse_args()

    function = tidemill.load(options.model, options.weights, threads=options.threads)[""]
    inputs = tidemill.read_tensors(options.inputs)
    if options.address:
        import ray

        cluster = ray.init(options.address)
    else:
        cluster = local_cluster(options.workers * options.threads)
    with cluster:
        results = infer(function, inputs, options.batch, options.workers, options.threads)
    tidemill.write_tensors(options.outputs, results)


if __name__ == "__main__":
    try:
        main()
    except tidemill.Error as error:
        raise SystemExit(error) from None
