"""The words for a frame that holds no wild organism: it is empty, or it shows people."""

import re

_EMPTY = re.compile(
    r"""(?:
        (?:empty|blank)(?:\ (?:frame|image|photo|picture|shot))? | nothing(?:\ (?:here|there|seen))?
      | no\ ?(?:animal|organism|wildlife|detection)s?(?:\ (?:present|visible|seen|detected))?
      | false\ ?(?:trigger|positive|alarm|detection)s? | misfire
    )""",
    re.VERBOSE,
)
_VEHICLE = re.compile(r"vehicles?|car|truck|tractor|atv")
_PEOPLE = re.compile(
    r"""(?:
        (?:human|homo\ sapiens)(?:\ (?!bot|louse|flea)\w+){0,3} | humans | homo(?:\ sp(?:ecies)?)?
      | persons? | people | (?:hiker|hunter|cyclist|researcher|ranger|poacher|pedestrian)s?
      | (?:(?:dog\ )?walker|jogger|tourist|visitor|camera\ trapper)s? | (?:park\ |field\ )?staff
    )""",
    re.VERBOSE,
)


def means_empty(label: str) -> bool:
    """Whether a label or an answer says that there is no organism."""
    return bool(_EMPTY.fullmatch(_plain(label)))


def means_vehicle(label: str) -> bool:
    return bool(_VEHICLE.fullmatch(_plain(label)))


def means_people(label: str) -> bool:
    return bool(_PEOPLE.fullmatch(_plain(label)))


def _plain(label: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", label.lower()))
