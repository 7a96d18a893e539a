"""Runs the benchmark suites: `python -m benchmarks [suite ...]`."""

import argparse
import importlib
import pkgutil

from benchmarks import suites

if __name__ == "__main__":
    names = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("suite", nargs="*", choices=names, help="by default, all of them")
    for name in parser.parse_args().suite or names:
        importlib.import_module(f"benchmarks.suites.{name}").run()
