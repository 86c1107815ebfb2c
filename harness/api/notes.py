"""Warnings that are both shown at once and kept with the run."""

import logging

from ..core import clean_text

log = logging.getLogger("harness")


class Notes(list[str]):
    def warn(self, message: str) -> None:
        if (message := clean_text(message)) not in self:
            self.append(message)
            log.warning(message)
