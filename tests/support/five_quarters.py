"""A study over five quarters, with something else going on in each."""

from .lab import WORSE_PROMPT, Lab, gone

GATE = "max_drop = 0.05"


def run_five_quarters(provider):
    """Return each quarter's finished command."""
    lab, done = Lab(provider, species=40), []
    provider.listed = [{"id": "gpt-4o", "shutdown_date": "2099-10-14"}]
    lab.write_study('"gpt-4o", "claude-sonnet-4-6"', top="bridge = true", gate=GATE)
    lab.misses = {"gpt-4o": 4, "claude-sonnet-4-6": 8, "gpt-6-luna": 2}
    lab.snapshots["gpt-4o"] = "gpt-4o-2024-08-06"
    done.append(lab.study("2099-Q1"))

    lab.grow(44)
    lab.snapshots["gpt-4o"], lab.misses["gpt-4o"] = "gpt-4o-2024-11-20", 14
    done.append(lab.study("2099-Q2"))

    lab.write_prompt(WORSE_PROMPT)
    done.append(lab.study("2099q3"))

    backends = '{ name = "gpt-4o", successor = "gpt-6-luna" }, "claude-sonnet-4-6"'
    lab.write_study(backends, top="bridge = true", gate=GATE)
    done.append(lab.study("2099-Q4"))

    lab.errors["gpt-4o"] = gone()
    done.append(lab.study("2100-Q1"))
    return done
