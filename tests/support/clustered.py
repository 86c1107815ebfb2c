"""Random outcomes that come in clusters."""

import numpy as np
from hypothesis import strategies as st

# Truth, prediction and cluster.
ROWS = st.lists(
    st.tuples(st.integers(0, 4), st.integers(-1, 6), st.integers(0, 3)), min_size=1, max_size=25
).map(lambda rows: np.array(rows).T)


def simulate(rng, skill, species=100, first_cluster=0):
    """1-3 specimens a species and 2-4 photos a specimen, with errors correlated within both."""
    of_specimen = np.repeat(np.arange(species), rng.integers(1, 4, species))
    specimen = np.repeat(np.arange(len(of_specimen)), rng.integers(2, 5, len(of_specimen)))
    cluster = of_specimen[specimen]
    ease = (
        skill + rng.normal(0, 1.5, species)[cluster] + rng.normal(size=len(of_specimen))[specimen]
    )
    return rng.random(len(cluster)) < 1 / (1 + np.exp(-ease)), cluster + first_cluster
