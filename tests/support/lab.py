"""A lab with a study file, data that can grow, and models whose skill and snapshots are set."""

import shutil
from pathlib import Path

from .command import run
from .provider_replies import Http, Says
from .specimens import KNOWN, Specimens, lines, made_up_lineages, photo_number

F1 = "known/species/f1"
PROMPT = "Name the order, family, genus and species."
WORSE_PROMPT = f"{PROMPT} Be quick."
"""With this prompt, every model also gets the last half of the species wrong."""


def gone(message="The model `gpt-4o` does not exist or you do not have access to it."):
    return Http(404, {"error": {"message": message, "code": "model_not_found"}})


class Lab:
    """Each species has two photos. A model knows every species but its first few.

    A change is significant if six species change, or about eight after Holm's correction.
    """

    def __init__(self, provider, species=12):
        self.provider, provider.script = provider, self._answer
        self.misses = {}
        """How many species each model gets wrong."""
        self.snapshots, self.errors = {}, {}
        self.grow(species)
        self.write_prompt(PROMPT)
        self.write_study()

    def grow(self, species):
        shutil.rmtree("insects", ignore_errors=True)
        self.data = Specimens(Path("insects"), made_up_lineages(species), [], 2)

    def write_prompt(self, text):
        Path("ours.jinja").write_text(text)

    def write_study(self, backends='"gpt-4o"', top="", settings="", gate=""):
        Path("study.toml").write_text(
            f"backends = [{backends}]\n"
            'tasks = [{ name = "terraincognita", data = "insects" }]\n'
            f'prompts = ["ours.jinja"]\n{top}\n[settings]\n{settings}\n'
            + (f"[gate]\n{gate}" if gate else "")
        )

    def study(self, period, *flags):
        return run("study", "study.toml", "--period", period, *flags)

    def findings(self, period, *flags, code=0):
        done = self.study(period, "--json", *flags)
        assert done.code == code, done.err
        return done.json

    def history(self):
        return run("history", "--metric", F1, "--json").json["history"]

    def _answer(self, asked):
        if error := self.errors.get(asked.model):
            return error
        species = photo_number(asked) // 2
        is_wrong = species < self.misses.get(asked.model, 0)
        if "Be quick" in asked.text:
            is_wrong |= species >= len(self.data.names) // 4
        text = lines(KNOWN[0]) if is_wrong else self.data.perfect(asked)
        return Says(text, model=self.snapshots.get(asked.model))
