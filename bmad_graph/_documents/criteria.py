"""A story's acceptance criteria, in any language."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from bmad_graph._documents.lines import LIST_MARK, RULE, Line, cells, plain

_GIVEN = (
    r"given|étant donnée?s?|etant donnée?s?|soit|sachant|dad[oa]s?|dat[oaie]|gegeben|angenommen|gegeven"
    r"|stel|givet|gitt|zakładając|mając|diyelim ki|дано|допустим|нехай|cho|giả sử|diberikan"
    r"|假设|假如|假定|给定|給定|假設|前提|조건|주어진"
)
_WHEN = (
    r"when|quand|lorsque|cuando|quando|wenn|wanneer|als|när|når|gdy|kiedy|eğer"
    r"|когда|коли|khi|ketika|当|當|もし|만일|만약"
)
_THEN = (
    r"then|alors|entonces|então|entao|allora|dann|dan|så|wtedy|o zaman|тогда|то|тоді|thì|maka"
    r"|那么|那麼|则|則|ならば|그러면"
)
_AND = r"and|but|et|mais|y|pero|e|mas|ma|und|aber|en|och|og|oraz|ve|и|но|và|并且|而且|且|並且|かつ|그리고"
_WORD_END = r"(?:(?![^\W_])|(?<=[\u3040-\u9fff]))"
_OPENS = {
    name: re.compile(rf"[\W\d_]*(?:AC[\W\d_]*)?(?:{words}){_WORD_END}", re.IGNORECASE)
    for name, words in (("given", _GIVEN), ("when", _WHEN), ("then", _THEN), ("and", _AND))
}
_HAS_THEN = re.compile(rf"(?:(?<![^\W_])|(?=[\u3040-\u9fff]))(?:{_THEN}){_WORD_END}", re.IGNORECASE)
_LABEL = re.compile(
    r"[\W\d_]*(?:acceptance(?: criteria| tests?| scenarios?)?|ACs?|success criteria|done when"
    r"|(?:crit[eèé]r|scénario)\w* d\w?\W?(?:ac|valid)\w+|(?:akzeptanz|abnahme)kriterien|acceptatiecriteria"
    r"|acceptanskriterier|kryteria akceptacji|kabul kriterleri|kriteria penerimaan|критери\w+ при\w+"
    r"|tiêu chí [\w ]{3,20}"
    r"|验收标准|验收条件|驗收標準|驗收條件|接受标准|受け?入れ?(?:基準|条件)|(?:인수|수용|수락|승인) ?(?:기준|조건))"
    r"[*_ ]*(?:\([^()]*\)[*_ ]*)?(?:[:：][*_ ]*(.*)|$)",
    re.IGNORECASE,
)
_OTHER_LABEL = re.compile(r"(?:\*\*|__)[^*_]{1,60}(?:[:：] ?(?:\*\*|__)|(?:\*\*|__) ?(?:[:：(（]|$))")
_CASE_LABEL = re.compile(r"\W*(?:AC|CA|scenario|scénario)[\W\d]", re.IGNORECASE)
_BOLD_WORD = re.compile(r"\*\*[^*:：]{1,25}\*\*[^:：]")


def read_criteria(body: Sequence[Line]) -> list[str]:
    """Each Given/When/Then scenario, or other item under the criteria's label, as Markdown."""
    lines = [line for line in body if not line.text.lstrip().startswith("```")]
    start = next((index for index, line in enumerate(lines) if _LABEL.match(line.text)), None)
    if start is not None and (listed := _items(list(_under_label(lines[start:])))):
        return listed
    items = _items([line.text for line in lines if not line.level])
    scenarios = [item for item in items if _step(item) in ("given", "when") and _HAS_THEN.search(item)]
    scenarios = scenarios or [item for item in items if re.match(r"\W*AC[ #-]?\d", item)]
    # In a language whose words we lack, steps still open in bold. So may the story's own "As a", which comes first.
    paragraphs = "\n".join(line.text for line in lines).strip().split("\n\n")[1:]
    return scenarios or [each for each in paragraphs if len(_BOLD_WORD.findall(each)) >= 3 and each.startswith("**")]


def _under_label(lines: Sequence[Line]) -> Iterator[str]:
    label = _LABEL.match(lines[0].text)
    yield (label[1] or "") if label else ""
    if LIST_MARK.match(lines[0].text):
        nested = list(takewhile(lambda line: not line.text or line.indent > lines[0].indent, lines[1:]))
        margin = min((line.indent for line in nested if line.text), default=0)
        yield from (line.outdented(margin).text for line in nested)
        return
    for position, line in enumerate(lines[1:], 2):
        if RULE.fullmatch(line.text) or 0 < line.level <= lines[0].level:
            return
        if (line.level or _OTHER_LABEL.match(line.text)) and not _step(line.text):
            following = next((each.text for each in lines[position : position + 3] if each.text), "")
            if not _CASE_LABEL.match(line.text) and _step(following) not in ("given", "when"):
                return
            if line.level or _OTHER_LABEL.fullmatch(line.text):
                continue
        yield line.text


def _items(lines: Sequence[str]) -> list[str]:
    items: list[list[str]] = []
    after_gap, has_outcome = True, False
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        if not line.strip() or _is_table_rule(line) or _is_table_rule(following):
            after_gap = True
            continue
        if line.startswith("|"):
            items.append([" · ".join(filter(None, cells(line)))])
            continue
        step, mark = _step(line), LIST_MARK.match(line)
        in_scenario = bool(items) and _step(items[-1][0]) in ("given", "when")
        if step in ("given", "when"):
            is_new = not in_scenario or (has_outcome and (step == "given" or after_gap))
        elif in_scenario:
            is_new = not step and after_gap and not line[0].isspace() and not items[-1][-1].endswith(":")
        else:
            is_new = not line[0].isspace() and bool(mark or after_gap or _CASE_LABEL.match(line))
        if is_new or not items:
            items.append([line[mark.end() :] if mark else line.strip()])
            has_outcome = False
        else:
            items[-1].append(line[mark.end() :] if mark and step else line)
        after_gap, has_outcome = False, has_outcome or bool(_HAS_THEN.search(line))
    joined = ("\n".join(item) for item in items)
    return [item for item in joined if not re.fullmatch(r"\W*(?:(?:TBD|TODO|N/A|none)\W*)?", plain(item), re.I)]


def _is_table_rule(line: str) -> bool:
    return bool(re.fullmatch(r"\|[\s:|-]+", line))


def _step(line: str) -> str | None:
    return next((name for name, pattern in _OPENS.items() if pattern.match(line)), None)
