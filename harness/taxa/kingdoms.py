"""Tell plants and fungi from animals, by whatever a lineage gives."""

from collections.abc import Mapping

from .vocabulary import words_of

# Common genera, for a table that has nothing but species.
_PLANTS = words_of(
    """
    abies acacia acer achillea aesculus agrostis allium alnus aloe anemone artemisia asclepias
    banksia bellis betula brassica bromus calluna campanula carex carpinus castanea cedrus centaurea
    cirsium citrus cornus corylus crataegus dactylis dactylorhiza digitalis dryopteris equisetum
    eucalyptus euphorbia fagus festuca fraxinus galium gentiana geranium hedera helianthus hieracium
    hypericum ilex juncus juniperus lamium larix lathyrus lavandula lolium lonicera lupinus magnolia
    malus mentha myosotis ophrys opuntia orchis papaver picea pinus plantago platanus poa populus
    potentilla primula prunus pteridium quercus ranunculus rhododendron rosa rubus rumex salix
    salvia sambucus sedum senecio silene solanum solidago sorbus sphagnum taraxacum taxus thymus
    tilia trifolium triticum ulmus urtica vaccinium veronica viburnum vicia viola zea
    """
)
_FUNGI = words_of(
    """
    agaricus amanita armillaria boletus cantharellus cladonia clitocybe coprinellus coprinus
    cortinarius fomes fomitopsis ganoderma hygrocybe hypholoma inocybe laccaria laetiporus lecanora
    leccinum lycoperdon macrolepiota morchella mycena parmelia pleurotus russula suillus trametes
    tricholoma usnea xanthoria
    """
)
_ANIMALS = words_of(
    """
    chordata arthropoda mollusca annelida mammalia aves reptilia amphibia actinopterygii insecta
    arachnida gastropoda carnivora rodentia artiodactyla cetartiodactyla perissodactyla lagomorpha
    primates squamata anura odonata araneae
    """
)
"""Phyla, classes and orders whose endings do not show that they are of animals."""
_KINGDOMS = (
    dict.fromkeys(["Animalia", "Metazoa", "Animal", "Animals"], "Animalia")
    | dict.fromkeys(["Plantae", "Viridiplantae", "Plant", "Plants"], "Plantae")
    | dict.fromkeys(["Chromista", "Protozoa", "Protista", "Bacteria", "Archaea"], "not Animalia")
    | {"Fungi": "Fungi"}
)
_OLD_FAMILIES = words_of("compositae cruciferae gramineae labiatae leguminosae palmae umbelliferae")


def kingdom_of(names: Mapping[str, str | None]) -> str | None:
    """Return "Animalia", "Plantae", "Fungi" or "not Animalia", or None if no name shows which."""
    if kingdom := _KINGDOMS.get(names.get("kingdom") or ""):
        return kingdom
    phylum, class_, order, family, genus = (
        (names.get(rank) or "").lower() for rank in ("phylum", "class", "order", "family", "genus")
    )
    if (
        family.endswith("idae")
        or order.endswith(("ptera", "iformes"))
        or {phylum, class_, order} & _ANIMALS
    ):
        return "Animalia"
    if (
        genus in _PLANTS
        or family in _OLD_FAMILIES
        or (class_.endswith("opsida") and class_ != "sauropsida")
        or phylum.endswith("phyta")
    ):
        return "Plantae"
    if genus in _FUNGI or class_.endswith("mycetes") or phylum.endswith("mycota"):
        return "Fungi"
    return "not Animalia" if family.endswith("aceae") or order.endswith("ales") else None
