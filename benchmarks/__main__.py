"""python -m benchmarks [PART ...]: print the tables of docs/performance.md. Run nothing else meanwhile."""

import argparse
import os

from benchmarks import (
    accuracy,
    command_line,
    drop_in,
    frames,
    inference,
    large_data,
    limits,
    precisions,
    reading,
    scaling,
    startup,
    training,
)
from benchmarks.harness import AVX2


def main() -> None:
    parts = {
        "training": lambda: training.float32(arguments.chart),
        "mixed": lambda: training.mixed(peers_in_bfloat16=not arguments.avx2),
        "float64": training.float64,
        "shapes": lambda: training.shapes(arguments.seed),
        "infer": inference.infer,
        "losses": inference.loss_functions,
        "startup": startup.main,
        "drop-in": drop_in.main,
        "command-line": command_line.main,
        "frames": frames.main,
        "large-data": large_data.main,
        "precisions": precisions.times,
        "reading": reading.main,
        "scaling": scaling.main,
        "limits": limits.main,
        "errors": accuracy.errors,
        "fit-times": accuracy.fit_times,
        "coverage": accuracy.coverage,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"all, or some of: {', '.join(parts)}")
    parser.add_argument("--avx2", action="store_true", help="hold every library in the races to AVX2")
    parser.add_argument("--seed", type=int, default=2029, help="draws the shapes")
    parser.add_argument("--chart", metavar="FILE.png", help="draw the training speeds")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"unknown parts: {', '.join(sorted(unknown))}")
    if arguments.avx2:
        os.environ.update(AVX2)
    for name in arguments.parts or parts:
        print(f"\n## {name}")
        parts[name]()


if __name__ == "__main__":
    main()
