"""Domestic forms, which count as species of their own: dog is a wrong answer for a wolf."""

_OTHER_NAMES = {
    "Canis familiaris": ("Canis lupus familiaris",),
    "Canis dingo": ("Canis lupus dingo", "Canis familiaris dingo"),
    "Felis catus": ("Felis silvestris catus", "Felis sylvestris catus", "Felis lybica catus"),
    "Mustela furo": ("Mustela putorius furo",),
    "Sus domesticus": ("Sus scrofa domesticus", "Sus scrofa domestica"),
    "Bos taurus": ("Bos primigenius taurus",),
    "Bos indicus": ("Bos primigenius indicus",),
    "Bos frontalis": ("Bos gaurus frontalis",),
    "Bos grunniens": ("Bos mutus grunniens",),
    "Bubalus bubalis": ("Bubalus arnee bubalis",),
    "Capra hircus": ("Capra aegagrus hircus",),
    "Ovis aries": ("Ovis orientalis aries", "Ovis gmelini aries", "Ovis ammon aries"),
    "Camelus bactrianus": ("Camelus ferus bactrianus",),
    "Lama glama": ("Lama guanicoe glama",),
    "Vicugna pacos": ("Vicugna vicugna pacos",),
    "Equus caballus": ("Equus ferus caballus",),
    "Equus asinus": ("Equus africanus asinus",),
    "Cavia porcellus": ("Cavia aperea porcellus",),
    "Gallus domesticus": ("Gallus gallus domesticus",),
    "Anas domesticus": ("Anas platyrhynchos domesticus", "Anas platyrhynchos domestica"),
    "Anser domesticus": ("Anser anser domesticus",),
    "Columba domestica": ("Columba livia domestica",),
    "Bombyx mori": ("Bombyx mandarina mori",),
    # These have no binomial of their own.
    "Anser cygnoides domesticus": (),
    "Cairina moschata domestica": ("Cairina moschata domesticus",),
    "Meleagris gallopavo domesticus": ("Meleagris gallopavo domestica",),
    "Oryctolagus cuniculus domesticus": ("Oryctolagus cuniculus domestica",),
}
_USUAL_NAME = {other: name for name, others in _OTHER_NAMES.items() for other in (name, *others)}
_OLD_BINOMIALS = ("Sus domestica", "Felis domesticus")


def domestic_form(name: str) -> str | None:
    """The name under which a domestic form is scored, if this is a name of one."""
    return _USUAL_NAME.get(name)


def domestic_form_of_wild(wild: str) -> str | None:
    """The domestic form of a wild species, as the dog is the wolf's."""
    forms = (form for name, form in _USUAL_NAME.items() if name.startswith(f"{wild} "))
    return None if wild in _USUAL_NAME else next(forms, None)


def makes_domestic_form_wild(name: str, accepted: str) -> bool:
    """Whether replacing a name by a checklist's accepted name would make a domestic form wild."""
    return (name in _USUAL_NAME or name in _OLD_BINOMIALS) and accepted not in _USUAL_NAME
