"""Regular expressions for the English with which a reply gives, retracts or dismisses an answer."""

import re
from typing import cast


class _Lazy:
    """A pattern that is compiled when it is first used. Plain replies need few of them."""

    def __init__(self, pattern: str) -> None:
        self._source = pattern

    def __getattr__(self, name: str) -> object:
        compiled = re.compile(self._source, re.VERBOSE | re.IGNORECASE | re.MULTILINE)
        setattr(self, name, getattr(compiled, name))
        return getattr(compiled, name)


def _cue(pattern: str) -> re.Pattern[str]:
    """Make a lazy pattern in which spaces are ignored, and an underscore stands for a space."""
    return cast(re.Pattern[str], _Lazy(pattern.replace("_", r"\x20")))


def _quick_test(pattern: str) -> re.Pattern[str]:
    """Make a pattern as `_cue` does, but for casefolded text, which is much faster to search."""
    return re.compile(pattern.replace("_", r"\x20"), re.VERBOSE)


_HEDGES = r"""(?:
    most|very|quite|more|likely|probably|possibly|perhaps|maybe|clearly|definitely|certainly|almost
  | actually|really|indeed|therefore|thus|then|also|still|just|simply|rather|instead|now|in_fact
)"""
_ANSWER = r"""(?:
    answer|choice|option|response|verdict|selection|pick|conclusion|assessment|decision|prediction
  | identification|id|classification|determination|result|class|label|category|list
  | score|rating|likelihood|probability|estimate|grades?
)"""
_IS = rf"""(?:
    (?:_(?:here|to_(?:the|this|your)_question|for_this_\w+))?(?:_?\([^()\n]{{0,30}}\))?["']?
    (?:(?:_{_HEDGES})?_(?:is|are|remains|(?:would|should|must|will|(?:seems|appears|has)_to)_be)
       (?:_?:)? | _?(?:[:=]|->|→|[–—-]_))
)"""
# What may stand between a cue and the answer: "is most likely option B", "a king cobra (…".
_UP_TO_ANSWER = rf"""
    [\s"'(\[,×]{{0,6}}
    (?:(?:{_HEDGES}|an?|the|that|option|choice|letter|about|around|species)[\s"'(\[,]{{1,4}}){{0,4}}
    (?:(?:[\w'"-]{{1,24}}_){{1,6}}[(\[]_?|(?:image|picture|point|box|photo)_)?\Z"""

SENTENCE_END = re.compile(
    r"[.!?;](?<!e\.g\.)(?<!\bcf\.)(?<!\bvs\.)(?!(?<=[A-Z]\.) [a-z])[\"')]?\s"
    r"|(?<![:\n])(?<!\bis)\n"
)
CLAUSE_END = _cue(r"[,:]|_[-–—]|—|\b(?:but|so|therefore|thus|hence|because|since|and_(?:it|i))\b")

# Cues that stand just before an answer.

FINAL = _cue(rf"\bfinal(?:_\w+)??_{_ANSWER}(?:{_IS}|\n){_UP_TO_ANSWER}")
MARKED = _cue(
    rf"""(?:
        (?<!each_)(?<!possible_)(?<!other_)(?<!wrong_)(?<!incorrect_)(?<!next_)(?<!second_)
        (?<!first_)(?<!initial_)(?<!alternative_)(?<!previous_)(?<!earlier_)(?<!tempting_)
        (?<!next_best_)(?<!second_best_)
        (?<!ing_the_)(?<!ing_the_correct_)
        \b(?:(?!option){_ANSWER}|(?:correct|right|best|likely|chosen|selected)_(?:option|one))
        (?:_that_[\w_]{{1,60}}?|_among_[\w_]{{1,30}}?)?{_IS}
      | ^(?:answer|conclusion)\n
      | \b(?:i|we)(?:'d|'ll|'m|_would|_will|_am|_must|_have_to)?(?:_{_HEDGES})?
        _(?:choose|choosing|select|pick|go(?:ing)?_(?:with|for)|answer|opt_for|settle_on|meant
           |(?:change|revise|correct|update)_(?:it|this|that|my_\w+)_to):?
    ){_UP_TO_ANSWER}"""
)
MAY_MARK = _quick_test(
    rf"""\b(?:{_ANSWER}|final|correct|right|(?:the|best|likely|chosen)_one|choos|select|pick|meant
           |go(?:ing)?_(?:with|for)|opt_for|settle_on|change|revise|update|yes|true|it_is[.!])
      | [✓✔✅]"""
)
"""A quick test: in text without any of these words, no cue or heading marks an answer."""
FAVOURED = _cue(
    rf"""\b(?:
        (?:best|closest|most|likeliest|strongest|better|corresponding)\b[^.;:\n]{{0,100}}?
        _(?:is|would_be|(?:seems|appears)_to_be):?
      | most_(?:likely|probably|similar_to|consistent_with|closely_\w+) | best_(?:match|fit)\w*
      | lean(?:ing)?_towards? | guess(?:_is|_would_be|:)? | (?:i|we)(?:'d|_would)_say | leaves
      | (?:settles|clinches)_it:? | (?:give|rate|put)_it(?:_at)? | makes?_(?:it|this)
      | identif(?:y|ied)(?:_(?:it|this)(?:_\w+)?)?_as | scientific_name[\w_]{{0,50}}?(?:_is)?:?
    ){_UP_TO_ANSWER}"""
)
IDENTIFIES = _cue(
    rf"""\b(?:it|this|that|these|the_(?:species|genus))(?:_{_HEDGES})?
    (?:'s|_is|_are|_(?:must|should|has_to)_be|_(?:appears|seems)_to_be|_looks(?:_more)?_like)
    {_UP_TO_ANSWER}"""
)
ASSERTED = _cue(
    rf"""(?:
        \b(?:is|are|be|am|shows?|depicts?|contains?|see|as|called|likely|probably|looks?_like
           |suggests?|indicates?|points?_to|matches|consistent_with|corresponds_to|caused_by
           |(?:photo(?:graph)?|image|picture|specimen)_of|think|believe|at
           |known_as[\w_]{{1,40}}_or)
      | 's | [=→] | ->
    ):?{_UP_TO_ANSWER}"""
)
DENIED = _cue(
    r"""(?:
        (?<!-)\b(?:not(?!_only)|no(?!_(?:doubt|question|\())|cannot|never|neither|nor|without)\b
        (?!-)
      | n't\b | \b(?:impossible|unable|hard|difficult|unlikely)_to\b
    )(?:[_"'(]{1,3}[\w'-]{1,24}){0,7}[\s"'(\[]{0,4}\Z"""
)
DISBELIEVED = _cue(r"(?:\bnot|n't)_(?:think|believe|sure|certain|mean|say)\b|\bi_doubt\b")
PASSED_OVER = _cue(
    r"""(?<!-)\b(?:
        unlike | than | instead_of | as_opposed_to | compared_(?:to|with) | versus | vs\.?
      | (?<!most_)(?<!more_)(?:similar|related)_to | (?<!closely_)resembl\w+ | confus\w+ | mistak\w+
      | mimic\w* | look-?alikes? | such_as | e\.g\. | (?<!looks_)(?<!look_)(?<!seems_)like
      | rul(?:e|es|ed|ing)_out | exclud\w+ | eliminat\w+ | reject\w* | discard\w* | except
      | if | whether | between | consider(?:ed|ing)? | distinguish\w* | differs?_from
      | alternative\w* | tempt\w+ | thought | (?:less|least)_likely
      | second_(?:choice|guess) | runner-up | separat\w+ | remov\w+ | drop | omit
      | formerly | previously | syn(?:onym)?
    )(?:[_"'(]{1,3}[\w'-]{1,24}){0,5}[\s"'(\[]{0,4}\Z"""
)

# Cues anywhere earlier in the answer's sentence.

CONCLUDING = _cue(
    r"""\b(?:
        therefore|thus|hence|consequently|overall|ultimately|finally|in_(?:conclusion|summary|short)
      | on_balance|all_in_all|all_things_considered|taken_together
      | to_(?:conclude|summari[sz]e|sum_up)
      | (?:based_on|given|considering|from)_(?:all_(?:of_)?)?(?:this|these|that|the_above)
    )\b | (?:\A|[,;–—-]_?|and_)so\b"""
)
CONCEDED = _cue(r"\b(?:while|although|though|whereas)\b")
SUPPOSED = _cue(r"\b(?:if(?!_(?:i_(?:had|have|must)|forced|pressed))|unless|in_case)\b")
DRAFTED = _cue(
    r"""\b(?:at_first|initially|originally|first_(?:glance|impression|thought|guess|instinct)
        |initial_\w+|(?:one|you)_might_(?:think|guess|say|suspect))\b(?!.*\b(?:but|however)\b)"""
)

# Cues that follow an answer.

_SUBJECT_ENDS = r"""[\s"')\]]{0,3}(?:\([^()\n]{0,40}\)_?)?"""
_WRONG = r"""(?:
    incorrect|wrong|unlikely|ruled_out|excluded|eliminated|rejected|impossible|implausible|absent
  | less_(?:likely|\w+ate|\w+ible|\w+able)
  | not(?:_\w+ly)?_(?:correct|right|it|this|the|an?_(?:\w+_)?(?:match|fit)|present|visible|likely
                     |shown|possible|consistent|found|here)
)\b"""
_MISFITS = r"""(?:
    (?:does|do|would|could)(?:_not|n't)(?:_\w+ly|_quite|_seem_to|_appear_to)?
    _(?:match|fit|follow|apply|occur|have|show|continue|work|align|correspond)
  | cannot_be | can't_be | lacks
)\b"""
REJECTED = _cue(
    rf"""{_SUBJECT_ENDS}(?:
        (?:[:?|=→(–—-]|->)_?(?:(?:no|nope|false)(?=_?(?:[^\w\s]|$))|{_WRONG}) | [✗✘❌]
      | (?:is|are|was|seems?|looks|can_be|(?:would|must|should)_be)(?:_{_HEDGES})?
        _(?:{_WRONG}|too_|out\b|not(?=\W*$)|(?<!most_)(?<!more_)similar\b|an?_look-?alike)
      | ,_for_(?:example|instance) | is(?:n't|_not_what) | {_MISFITS}
      | would_(?:have|show|need|be_(?:less|much|more|(?!closer|better)\w+er\b))
    )"""
)
_RIGHT = r"(?:correct|right|the_(?:correct_|right_)?(?:answer|one)|my_(?:final_)?(?:answer|choice))"
CONFIRMED = _cue(
    rf"""{_SUBJECT_ENDS}(?:
        (?:[:?|=→(←–—-]|->)_?(?:yes|correct|true)(?=_?(?:[^\w\s]|$)) | [✓✔✅] | it_is[.!]
      | (?:[\w_]{{0,24}}_)?(?:is|(?:would|must)_be)(?:_{_HEDGES})?_{_RIGHT}
        (?=_?(?:[^\w\s]|$)|_(?:answer|choice|option|because|as|since|here))
    )"""
)
PREFERRED = _cue(
    r"""(?:(?!\b(?:not|but|while|whereas|than|and|or|less|least)\b|n't)[^.;\n]){0,70}?
    \b(?:(?:the|as|is|be|seems|appears|appearing|looks)_(?:the_)?
         (?:most|best|closest|likeliest|better|only|more_(?:likely|appropriate|suitable|similar))
       |best|(?:fits|matches)_(?:better|perfectly|well)|most_(?:closely|likely)|stands_out)\b"""
)
"""Praise that may come further after the answer than CONFIRMED, but within the same clause."""
LINE_REJECTS = _cue(rf".*?(?:\b{_WRONG}|\b{_MISFITS}|[:,.–—-]_?no\W*$|[✗✘❌])")
LINE_FAVOURS = _cue(r".*?(?:\b(?:correct|matches|fits|best)\b|[:,.–—-]_?yes\b|[✓✔✅])")
"""These two match the rest of a line that discusses one option."""
STATES_ANSWER = _cue(r"\A\s*(?:final_)?answer:")
"""A line of its own for the answer, as a prompt asks for."""

# Cues between two answers.

OFFERS_BOTH = _cue(
    rf"""[\s"')\],]{{0,4}}(?:\([^()\n]{{0,40}}\),?_)?\(?(?:or|nor|and/or|/|vs\.?){_UP_TO_ANSWER}
      | [^.\n]{{0,100}}\b(?:otherwise|or_else){_UP_TO_ANSWER}"""
)
LISTS_BOTH = _cue(
    rf"""[_"')\]]{{0,3}}(?:\([^()\n%]{{0,40}}\)_?)?(?:[,;&+|]|,?_?and\b){_UP_TO_ANSWER}
      | _?\(?_?\Z"""
)
OF_SEVERAL = _cue(r"\)?(?:,|_and\b|_(?:are|were|can|do|don't|both|all|lack)\b)")
ENDS_THERE = _cue(r"""[_"')\]]{0,3}(?:$|[^\w\s]|(?:and|or|are|both)\b)""")

# Cues that govern all that follows them.

_SENTENCE_START = r"(?:^|(?<=[.!?,;…(–—-])_?|(?<=but)_|(?<=hmm)_|(?<=\boh)_|(?<=\bno)_)"
_RETRACTS = r"""(?:
    (?:wait|actually|sorry|hmm+|oops)[,.!…_–—-]{1,4}(?:actually,?_)?no(?=_?(?:[^\w\s]|$))
  | no,?_wait | (?:scratch|strike|disregard|ignore)_that | i_take_(?:that|it)_back | my_mistake
  | (?<!if_)(?<!unless_)(?<!whether_)(?<!case_)
    (?:that|i)(?:_is|'s|_was|_am|'m)_(?:wrong|incorrect|mistaken|not_right|a_mistake)
  | i_made_an?_(?:mistake|error) | i_mis(?:read|spoke|identified)
)"""
CORRECTS = _cue(
    rf"""(?P<retracts>\b{_RETRACTS})
      | {_SENTENCE_START}(?:wait|hold_on|oops|actually|correction|revision|revised|corrected|edit:
                          |update:|or_rather|sorry(?=,_(?!but|i_(?:can|do|am)|i'm)))\b
      | \b(?:
          (?:it|this|that)(?:_is|'s)_(?:actually|in_fact) | on_(?:second_thoughts?|reflection)
        | (?:up)?on_(?:an?_)?(?:closer|further|second|another)_\w+
        | (?:up)?on_re-?(?:view|exam|cons)\w* | re-?(?:examining|considering)
        | (?:after_)?(?:looking|zooming)_(?:again|closer|more_closely|in)
        | (?:i|me|we)(?:'d|'ll|_will|_would|_must|_should|_now|_(?:need|have|want|like)_to){{0,2}}
          _(?:revise|correct|reconsider|retract|amend|update|meant|changed?_my)
        | (?:revised|corrected|updated|amended)_{_ANSWER} | (?:revising|correcting|changing)_my
      )\b"""
)
MAY_CORRECT = _quick_test(
    r"""wait|actually|sorry|hmm|oops|_that|_back|mis|wrong|correct|not_right|error|hold_on|revis
    |edit:|update|rather|in_fact|second|reflection|close|further|another|re-?(?:view|exam|cons)
    |looking|zooming|retract|amend|meant|chang"""
)
"""A quick test: text without any of these words has no correction."""
ADDS = _cue(r"\b(?:also|add|adding|too|another|missed|forgot|one_more|as_well)\b")
RESTATES = _cue(
    r"revis|corrected|updated|\blist\b|instead|second_thought|scratch|wrong|mistake|wait,?_no"
)
LEADS_STRAIGHT_TO = _cue(rf"[\s,.:!…–—-]{{0,6}}(?:(?:no|make_that|i_mean)[,.:]?_)?{_UP_TO_ANSWER}")
HEADING = _cue(
    rf"""(?P<final>\bfinal(?:_\w+)??_(?:{_ANSWER}|taxonomy|lineage)(?:_is)?(?=_?(?::|$))
                  | ^final(?=:))
      | ^(?:
          (?P<marked>(?:(?:so|therefore|thus),?_)?(?:my_|the_)?(?:answer|conclusion)(?:_is)?)
        | (?P<rivals>(?:alternativ|(?:other|rejected)_(?:possib|candidate|option|species_cons)
            |similar|look-?alike|less_likely|ruled_out|rejected|excluded|runners?-up|second_choice
            |next_best|also_(?:possible|considered)|considered_(?:and|but)
            |not_(?:present|seen|visible|included)|(?:could|may|might)_be_confused)[\w_-]{{0,40}})
        | (?P<aside>(?:confidence|characters|explanation|reason|rationale|justification|why|notes?\b
            |draft|analysis|(?:my_)?(?:initial|first|preliminary|tentative)_|at_first
            |(?:possible_)?(?:candidates|options|possibilities))[\w_-]{{0,40}})
      )(?=_?(?::|$))"""
)

# Cues of a reply that holds no answer.

_CANNOT = r"(?:cannot|can't|can_not|could_not|couldn't|unable_to|not_able_to)"
DECLINES = _cue(
    rf"""\b(?:i|we)(?:'m|_am|'re|_are)?_(?:{_CANNOT}|won't|will_not|not_(?:allowed|permitted)_to)
        _(?:be_able_to_)?(?:(?P<outright>help|assist|comply|fulfil+)|provide|identify|analy[sz]e
            |answer|process|view|do|see_(?:an|any|the)_(?:image|photo))
      | \bi_(?:must|have_to)_decline"""
)
CANNOT_TELL = _cue(
    rf"""\b(?:{_CANNOT}|(?:not_possible|impossible|no_way|too_\w+|hard|difficult)_to)(?:_\w+ly)?_(?:
            (?:be_)?(?:tell(?!_you)|say|determined?|make_out|identified)\b
          | identify\b[^.\n]{{0,60}}(?:\b(?:from|on)_(?:this|the)_\w|certain|confiden|blurr)
        )
      | \bi_{_CANNOT}_be_(?:sure|certain) | \bi(?:_do_not|_don't)_know\b
      | \bi(?:'m|_am)_(?:not_sure|unsure|not_certain)\b
      | \b(?:not_enough|insufficient)_(?:detail|information|evidence)
      | \btoo_(?:blurry|blurred|dark|small|distant|grainy)\b"""
)
