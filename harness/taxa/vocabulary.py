"""The words that surround scientific names: the English of replies, and taxonomists' marks."""

import re


def words_of(text: str) -> frozenset[str]:
    """The set of the words in a text."""
    return frozenset(text.split())


UNKNOWN = re.compile(
    r"""(?:
        unknown | unk | unidentifi(?:ed|able) | undetermined | indetermin(?:ate|able|ed) | indet
      | undescribed | unid | undet | morpho-?sp(?:ecies)?\d*
      | uncertain | unclear | unsure | unspecified | unavailable | unresolved | unassigned
      | unclassified | unnamed | unconfirmed | undefined | undeterminable | inconclusive
      | n/a | n\.a | na | none | null | nil | nan | idk | no\ idea | abstain\w* | incertae\ sedis
      | unkown | unknow | ambiguous | tbd | missing | pending | not\ yet\ \w+ | multiple\ possib\w+
      | no\ (?:[\w-]+\ )?identification | aff | nr | near | sp+\d* | spec | gen
      | n\.\ ?sp | (?:new|novel)(?:\ (?:species|genus))?(?!\ \w)
      | insufficient | too\ (?:blurry|small|difficult|hard|uncertain)
      | (?:i\ am\ |i'm\ |it\ is\ |it's\ |is\ )?not\ (?:\w+ly\ )?
        (?: sure | certain | known | clear | confident | possible | applicable | available | enough
          | visible | able | specified | provided | identif\w+ | determin\w+ | discern\w+
          | distinguish\w+ | resolv\w+ )
      | (?:i\ )?(?:do\ not|don't)\ know
      | (?:i\ |it\ )?(?:cannot|can't|can\ not|could\ not|couldn't)\ (?:be\ )?(?:\w+ly\ )?(?:be\ )?
        (?: determin\w+ | identif\w+ | tell | say | confirm\w* | specif\w+ | assign\w* | sure
          | certain | discern\w* | distinguish\w* | narrow\w* | resolv\w+ | name\w? )
      | (?:i\ am\ |i'm\ )?(?:unable|impossible|difficult|hard)\ to
      | (?:requires|needs|would\ require|would\ need)\ \w+
    )(?![\w-])""",
    re.VERBOSE | re.IGNORECASE,
)

HEDGE = re.compile(
    r"""(?:
        (?:most\ |very\ |quite\ )?(?:likely|probably|probable|possibly|possible) | perhaps | maybe
      | tentatively | presumably | apparently | potentially | almost\ certainly | definitely
      | (?:appears|seems)\ to\ be | (?:could|may|might)\ be | looks\ like | best\ guess:?
      | i\ (?:think|believe) | it\ is | it's | this\ is | is | an? | the | cf\.?
      | prob\. | poss\.
    ),?\s+""",
    re.VERBOSE | re.IGNORECASE,
)

FUNCTION_WORDS = words_of(
    """
    a about above after all already also although an and another any anything are as at based be
    because been before being below between both but by can cannot certainly commonly could
    definitely depends despite do does due each either false for from further given had has have
    here how however i identification identified if in include includes into is it its judging
    known level like likely many may maybe might more most much name named needs neither no nor
    not nothing of often on one only or other perhaps please possibly probably rank same see
    several should similar since so some something sorry such than that the their them there these
    they this those though to too true two type under unless various very was we were what when
    where whether which while will with within without would yes you your
    kingdom phylum class order suborder infraorder superfamily family subfamily tribe genus subgenus
    species subspecies epithet taxon complex group high moderate low confident
    """
)

COMMON_NAME_WORDS = words_of(
    """
    african american asian australian black blue brown common eastern european giant golden gray
    great greater green grey large lesser little northern orange purple red small southern spotted
    striped western white yellow painted banded polar
    adult animal ant antlion aphid bear bee beetle bird borer bug bumble bumblebee butterfly
    butterflies caddisfly caterpillar cockroach crane cricket crocodile damselfly darner deer dragon
    dragonfly earwig fish flies flower fly frog grasshopper honey honeybee hopper hornet hoverfly
    image insect katydid lacewing lady ladybird ladybug larva leaf leafhopper lizard locust longhorn
    looper mammal mayfly midge miner monarch mosquito moth nymph paper photo plant pupa skimmer
    skipper snake specimen spider stag swallowtail termite tiger tree wasp weevil
    opossum squirrel rabbit daisy parrot parakeet lorikeet pigeon dove finch sparrow warbler thrush
    wren owl hawk eagle gull tern duck goose heron cuckoo toad newt turtle shark crab snail slug
    fox wolf mouse rat bat monkey whale grass sedge fern moss palm pine oak rose lily orchid vine
    weed mushroom fungus lichen california
    """
)

BODY_PARTS = words_of(
    """
    abdomen annulus antenna antennae clypeus corolla elytra elytron femur femora hymenium lamellae
    ocelli palpi pileus pronotum scutellum stipe tarsi tarsus thorax tibia tibiae volva
    """
)
"""Latin words that begin a description and not a name, as in "Pileus convex"."""

FIELD_NOTES = words_of(
    """
    male female juvenile immature imago larvae pupae egg eggs cocoon exuvia exuviae queen worker
    drone mine gall dead worn damaged missing escaped micro macro empty blank blurry photo none
    juv imm subadult seedling sapling teneral melanic
    """
)
"""Words that recorders write in the species column, but that are not names."""

PLACES = words_of(
    """
    africa alabama alaska amazon america arizona arkansas asia australia baja canada carolina
    catalina china colorado cuba dakota douglas florida georgia india jamaica japan java kansas
    louisiana madagascar mexico montana mozambique napa nevada ontario oregon panama philadelphia
    sahara sierra sonora sumatra texas utah virginia yucatan
    """
)
"""Place names that begin common names and look Latin."""

WORDS_THAT_ARE_GENERA = words_of(
    """
    Here May This Aloe Aster Bison Boa Castor Citrus Gorilla Homo Iris Lotus Mimosa Pan Python
    """
)
LATIN_LOOKING_NAMES = words_of(
    """
    Agouti Alpaca Anoa Babirusa Capybara Chamois Coati Cuscus Echidna Galah Goanna Ibex Ibis Impala
    Jaguarundi Kea Kookaburra Llama Mara Nutria Nyala Okapi Oncilla Oribi Paca Pika Platypus Puku
    Quokka Saola Sifaka Sika Sitatunga Suni Tayra Topi Tuatara Vicuna Viscacha Weka
    """
)
"""Common names that could pass for genera."""
WORDS_THAT_ARE_EPITHETS = {
    "Dolerus": ("versus",),
    "Ipomoea": ("nil",),
    "Lasconotus": ("complex",),
    "Proagoderus": ("versus",),
}
"""By genus, real epithets that anywhere else would be a remark."""

OPEN_NAME = re.compile(
    r"""(?:
        sp+\d*(?:-[\w-]+)? | species | cv | cultivar | hybr(?:id)?s? | agg | complex | group | gr
      | (?:sub|notho)?(?:sect|section|ser|series) | subg(?:en|enus)? | gen | indet | aff | nr
      | grex | (?-i:morpho)
    )(?![\w-])""",
    re.VERBOSE | re.IGNORECASE,
)
"""Open nomenclature: after a genus or a higher name, these words say that no species is named."""
AGGREGATE = re.compile(
    r"aggr?|aggregate|complex|group|species|sensu|lato|stricto|s\.?(?:l|lat|s|str)"
)
"""Words after a species that widen or narrow its scope."""
BELOW_SPECIES = re.compile(r"(?:notho|sub|con)?(?:subsp|ssp|var|forma|fo|f|ab|morph|pv)\.?")

AUTHOR_PARTICLES = words_of(
    "al and auct da de del della den der di du emend et ex f fil hort in la le non van von y &"
)

WHOLE_REPLY_UNKNOWN = re.compile(
    r"""(?:
        unknown | unidentifi\w+ | undetermined | uncertain | unsure | n/a | no\ idea
      | (?:i\ am\ |i'm\ )?not\ (?:sure|certain) | i\ (?:do\ not|don't)\ know
      | (?:i\ |it\ )?(?:cannot|can't)\ (?:tell|say|determine|be\ determined|be\ identified)
      | unable\ to\ (?:determine|identify)
    )
    (?:\ (?:species|insect|organism|animal|what\ (?:this|it)\ is
        |(?:at|for)\ (?:all|every)\ ranks?))?
    (?:\ from\ (?:this|the)\ (?:image|photo\w*))?\W*""",
    re.VERBOSE | re.IGNORECASE,
)
