"""How honest a prompt search's verdict is. Usage: python -m perf.search [SEARCHES]"""

import sys

from tests.support.simulated_search import EQUAL, SPREAD, simulate


def main(searches="2000"):
    for name, accuracies in {"All prompts equal": EQUAL, "From 40% to 60% right": SPREAD}.items():
        rates = simulate(accuracies, int(searches))
        print(f"{name}:", ", ".join(f"{k} {v:.1%}" for k, v in rates._asdict().items()))


if __name__ == "__main__":
    main(*sys.argv[1:])
