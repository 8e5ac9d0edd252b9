"""Can the labels be trusted? Draws hard instances and compares them with exact oracles.

Each subject is a module with ``run(scale, seed)``, which prints its table and returns whether
every family passed. The command fails if one did not.
"""

import argparse
from importlib import import_module

SUBJECTS = (
    "free_fermion",
    "speckle",
    "ed",
    "dmrg",
    "qmc",
    "predictions",
)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subjects", nargs="*", help=f"of {', '.join(SUBJECTS)}; by default all")
    parser.add_argument("--scale", type=float, default=1.0, help="of the number of instances")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if unknown := set(arguments.subjects) - set(SUBJECTS):
        parser.error(f"unknown subjects: {', '.join(sorted(unknown))}")
    failed = [
        name
        for name in arguments.subjects or SUBJECTS
        if not import_module(f"benchmarks.trust.{name}").run(arguments.scale, arguments.seed)
    ]
    if failed:
        raise SystemExit(f"not to be trusted: {', '.join(failed)}")


if __name__ == "__main__":
    main()
