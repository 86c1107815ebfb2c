"""Recognise labels that name no wild organism: empty, vehicle, unidentified, or people."""

import re
from functools import lru_cache

_EMPTY = re.compile(
    r"""(?:
        (?:empty|blank)(?:\ (?:frame|image|photo|picture|shot))? | nothing(?:\ (?:here|there|seen))?
      | no\ ?(?:animal|organism|wildlife|detection)s?(?:\ (?:present|visible|seen|detected))?
      | false\ ?(?:trigger|positive|alarm|detection)s? | misfire
    )""",
    re.VERBOSE,
)
_VEHICLE = re.compile(r"vehicles?|car|truck|tractor|atv")
_UNIDENTIFIED = re.compile(
    r"""(?:
        (?:unknown|unid(?:ent(?:ified|ifiable)?)?|undet(?:ermined)?|indet(?:erminate)?|unk)
        (?:\ (?:animal|species|sp))?
      | unclassified | unlabell?ed | unsure | uncertain
      | not\ (?:sure|identified|identifiable|known)
      | (?:don\ t|do\ not)\ know | can(?:not|\ ?t)\ (?:tell|identify) | no\ (?:id|cv\ result) | noid
      | unbekannt | inconnu | desconocido | tbd | n\ ?a | nan | null |
    )""",
    re.VERBOSE,
)

# These mean a person wherever they stand, unless they begin another organism's name.
_SURELY_PEOPLE = r"""
    homo\ sapiens | humans? | persons? | people | child(?:ren)? | wom[ae]n | toddlers?
  | (?:hiker|cyclist|researcher|poacher|pedestrian|jogger|tourist|dog\ ?walker|camera\ trapper)s?
  | mensch(?:en)? | personen | personnes? | humains? | humanos? | randonneurs?
  | spazierg(?:ä|ae)nger
"""
# These are also surnames, or parts of such names as man orchid and masked hunter.
_PERHAPS_PEOPLE = r"""
    homo(?:\ sp(?:ecies)?)? | h\ sapiens | m[ae]n | (?:park\ |field\ )?(?:staff|team|crew)
  | (?:boy|girl|hunter|ranger|walker|runner|visitor|farmer|herder|volunteer|technician)s? | kids
  | (?:horse\ ?)?riders? | (?:mountain\ )?bikers? | motorcyclists? | fisherm[ae]n | personas?
  | (?:camera\ )?set\ ?up
"""
_NOT_A_PERSON = r"""(?!\ (?:
    s\b | bot | louse | lice | flea | \w+\ louse | 1[789]\d\d
  | observ | made | settle | habituat | review | verif | check | label | footprint | ecolog
))"""
_PEOPLE = re.compile(
    rf"""(?:(?:\d+|an?|one|two|three|several|group\ of|adult|young|small|(?:fe)?male|unknown)\ )*
    (?:
        (?:human|homo\ sapiens){_NOT_A_PERSON}(?:\ \w+){{0,3}}
      | (?:{_SURELY_PEOPLE}|{_PERHAPS_PEOPLE})(?:\ (?:\w+ing|\d+|only|present))?
    )""",
    re.VERBOSE,
)
_MENTION = re.compile(
    rf"""(?<!\bno\ )(?<!\bnon\ )(?<!\bnot\ )(?<!\bnot\ a\ )(?<!\bwithout\ )
         (?<!ed\ by\ (?=human))(?<!ed\ by\ a\ (?=human))
         \b(?:{_SURELY_PEOPLE})\b{_NOT_A_PERSON}
      | \b(?:m[ae]n|boy|girl|ranger|farmer|hunter|walker|staff)s?
        \ (?:walk|stand|pass|check|carry|rid|runn|sett|chang)(?:ing|s|es|ed)\b""",
    re.VERBOSE,
)
_MAY_MENTION = re.compile(rf"\b(?:{_SURELY_PEOPLE}|{_PERHAPS_PEOPLE})\b", re.VERBOSE)
_BETWEEN_PHRASES = re.compile(
    r"[,;|/&+]|[\W_](?:with|and|or|plus|on|in|walking|riding|mit|avec|con)[\W_]"
)
_LONGEST_LABEL = 6


def means_empty(label: str) -> bool:
    """Whether a label or an answer says that there is no organism."""
    return bool(_EMPTY.fullmatch(_plain(label)))


def means_vehicle(label: str) -> bool:
    return bool(_VEHICLE.fullmatch(_plain(label)))


def means_unidentified(label: str) -> bool:
    """Whether a label is blank, or says only that the organism has not been identified."""
    return bool(_UNIDENTIFIED.fullmatch(_plain(label)))


@lru_cache(maxsize=4096)
def means_people(label: str) -> bool:
    """Whether a short label, such as "hiker" or "man with dog", says that people are there."""
    if len(_plain(label).split()) > _LONGEST_LABEL or re.search(r", (?:1[789]|20)\d\d", label):
        return False
    phrases = _BETWEEN_PHRASES.split(label.lower())
    return any(_PEOPLE.fullmatch(_plain(phrase)) for phrase in phrases)


@lru_cache(maxsize=4096)
def mentions_people(text: str) -> bool:
    """Whether a text of any length mentions people, as in "fox, and a child behind it"."""
    plain = _plain(re.sub("(?<=[a-z])(?=[A-Z][a-z])", " ", text))
    if not _MAY_MENTION.search(plain):
        return False
    return bool(_MENTION.search(plain)) or means_people(text)


@lru_cache(maxsize=4096)
def is_word_for_people(name: str) -> bool:
    """Whether a name is only a word for people, such as "humans", that cannot be a surname."""
    return bool(re.fullmatch(_SURELY_PEOPLE, _plain(name), re.VERBOSE))


def _plain(label: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", label.lower()))
