"""Ask the same samples again with something changed, to see what the answers depend on."""

from .kinds import resolve_perturbations
from .perturbation import Perturbation, Surroundings, perturbed_samples
