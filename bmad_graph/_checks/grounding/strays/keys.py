"""What the name of a setting, an argument or a variable says of its value."""

import re
from collections.abc import Iterator

from bmad_graph._checks.grounding.strays.term import Term

HOLDS_COLUMNS = re.compile(
    r"(?!(?:task|job_cluster|environment|api|secret|cache|access|client)_key|owned_by|created_by)"
    r"(?i:(?:\w+_)?(?:col(?:umn)?s?|fields?|keys?|features|watermark|by)(?:_names?)?|feature_names|on|subset|grain"
    r"|(?:left|right)_on|(?:in|out)putCols?)"
)
HOLDS_TABLES = re.compile(r"(?i:(?:\w+_)?tables?(?:_name)?)")
HOLDS_SQL = re.compile(r"expr(?:ession)?|condition|where|filter|predicate|constraint|sql|query")

_WORD = re.compile(r"(?<![\w.])\w++(?!\.\w)")


def all_defined(text: str, number: int) -> Iterator[Term]:
    return (Term(name, number, is_defined=True) for name in _WORD.findall(text))
