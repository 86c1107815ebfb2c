"""Time the reader on degenerate replies, at two lengths. Linear work gives a ratio near 4."""

import time

import harness

FORMATS = ["lineage", "choice", "name", "organisms", "verdict", "likelihood", "scores", "grades"]
UNITS = [
    *'| \t\u2003aA([{*_\n<1$-:"&',
    *['{"a":', "<think>", "Order: ", "Poa annua, ", "A) ", "no, ", "Wait, no. B\n", "\\boxed{"],
]
SHORT, LONG = 25_000, 100_000


def seconds(unit, length, answer):
    text = f"Species: a{unit * (length // len(unit))}z"
    start = time.process_time()
    harness.read_reply(text, answer, options=["fox", "Poa annua"])
    return time.process_time() - start


def main():
    harness.read_reply("Poa annua")
    times = [
        (seconds(unit, LONG, answer), seconds(unit, SHORT, answer), answer, unit)
        for answer in FORMATS
        for unit in UNITS
    ]
    print(f"The slowest of {len(times)} replies of {LONG:,} characters:")
    for long, short, answer, unit in sorted(times, reverse=True)[:5]:
        print(f"{long:.2f} s, {long / short:.1f} times a quarter of it: {unit!r} as {answer}")


if __name__ == "__main__":
    main()
