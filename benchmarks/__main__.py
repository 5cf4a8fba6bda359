"""Run benchmarks, print each figure beside its target, and exit 1 if any is missed."""

import argparse
import importlib
import os
import pkgutil
import platform
import signal
import sys

import benchmarks
from benchmarks.harness import Figure


def main() -> int:
    names = [module.name for module in pkgutil.iter_modules(benchmarks.__path__) if not module.name.startswith("_")]
    modules = {name: importlib.import_module(f"benchmarks.{name}") for name in names}
    known = [name for name, module in modules.items() if hasattr(module, "run")]
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    quick = [name for name in known if not getattr(modules[name], "LONG", False)]
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: {', '.join(quick)}")
    parser.add_argument("--all", action="store_true", help=f"also {', '.join(sorted({*known} - {*quick}))}")
    arguments = parser.parse_args()
    chosen = arguments.names or (known if arguments.all else quick)
    if unknown := [name for name in chosen if name not in known]:
        parser.error(f"no benchmark is named {unknown[0]}; choose from {', '.join(known)}")

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that throwaway servers are still removed
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    missed = 0
    for name in chosen:
        print(f"\n{name}", flush=True)
        for figure in modules[name].run():
            print(line(figure), flush=True)
            missed += figure.missed
    print(f"\n{missed} missed" if missed else "\nEvery target was met.")
    return 1 if missed else 0


def line(figure: Figure) -> str:
    verdict = ""
    for sign, target in (("<=", figure.at_most), (">=", figure.at_least)):
        if target is not None:
            verdict = f"{'MISSED' if figure.missed else 'ok':6} target {sign} {target:g} {figure.unit}"
    return f"  {figure.name:58} {figure.value:9.2f} {figure.unit:3} {verdict:24} {figure.note}".rstrip()


if __name__ == "__main__":
    sys.exit(main())
