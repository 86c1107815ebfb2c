"""Two photos of two organisms each, for `published.MultiSpecies`."""

BEE = ("Hymenoptera", "Apidae", "Apis", "mellifera")
DAISY = ("Asterales", "Asteraceae", "Bellis", "perennis")
OPOSSUM = ("Didelphimorphia", "Didelphidae", "Didelphis", "virginiana")
RABBIT = ("Lagomorpha", "Leporidae", "Sylvilagus", None)
SCENES = [
    (
        "inat21_multilabel",
        [(*BEE, "primary", [8, 4, 28, 44]), (*DAISY, "secondary", [40, 20, 99, 40])],
    ),
    ("lila_camera_trap", [(*OPOSSUM, None, None), (*RABBIT, None, None)]),
]
