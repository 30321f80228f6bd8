"""Which tasks write tests ahead of the code, and so may leave the checks failing.

A `Red` field settles it. Otherwise a task is red if it does nothing but write tests, and its own text, a section that
holds it, or a line that names it says that they come first. What is said of the whole plan marks no task: there it
usually means that each task goes from red to green by itself.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from functools import cached_property
from itertools import pairwise

from swamr.plan.dialects.outline import Outline, Section
from swamr.plan.inline import CODE, plain
from swamr.plan.model import PlanTask
from swamr.plan.parsed import ParsedTask
from swamr.plan.words import Words

_READ = 20_000
"""How many characters of a task, or of a section's prose, are searched."""
_TAG = re.compile(
    r"^[\W\d]{0,12}(?:(?i:phase|step) \w{1,4}\W{1,4})?RED\b\W{0,3}(?:[:：\]—–-]|$)|[(\[]RED[)\]]|(?i:\bred phase\b)"
)
_SEEN_TO_FAIL = re.compile(
    r"(?i)\b(?:write|add|create)s? (?:[\w-]+ ){0,3}?failing (?:[\w-]+ ){0,3}?(?:test|spec)s?\b"
    r"|\b(?:write|add|create) (?:[\w-]+ ){0,3}?(?:test|spec)s? (?:first|before (?:any |the )?(?:impl\w+|code))\b"
    r"|\b(?:(?:(?:test|spec)s?|they|these) (?:(?:should|must|will) (?:all |initially |be written and )?"
    r"|(?:is|are) expected to )|(?:ensure|verify|confirm|see|watch|check) (?:that )?(?:the |all |new )*"
    r"(?:it|they|them|(?:test|spec)s?) )fails?\b(?! (?:when|if|with|on|for|gracefully|fast|unless|validation)\b)"
)
_SEEN_TO_PASS = re.compile(
    r"\bGREEN\b|(?i:\bred\W{1,4}green\b|\bgreen phase\b|\bexpected:? pass"
    r"|(?<!will )(?<!would )\b(?:make|get|see|watch|verify|confirm|ensure) (?:that )?(?:the |all |these |new )*"
    r"(?:it|they|them|(?:test|spec)s?) (?:to |now )?pass(?:es)?\b(?! (?:after|once|later|in)\b)"
    r"|\bwrite (?:the |a )?(?:minimal )?(?:implementation|code)\b)"
)
_TEST_FILE = re.compile(r"(?i)(?:^|[/_.-])(?:tests?|specs?)[_.-]|(?:^|/)_*tests?_*/")
_NOT_WRITING = re.compile(
    r"(?i)\W*(?:run|re-?run|verify|validate|ensure|confirm|check|make|get|set ?up|configure|install|remove|delete"
    r"|document|review|refactor|debug|investigate|build)\b"
)
_NOT_TESTS = re.compile(r"(?i)[ -](?:driven|fixture|helper|infra|runner|framework|harness|config|director|util)")
_WITH_CODE = re.compile(r"(?i)(?<!unit)(?<!contract)(?<!integration) (?:and|with|plus|including|[+&]) |,")
_TDD = re.compile(r"\bTDD\b|(?i:\btest.driven\b)")


def mark_red(parsed_tasks: list[ParsedTask], words: Words, page: Outline | None = None) -> None:
    marker = _Marker(parsed_tasks, words, page)
    for parsed in parsed_tasks:
        if parsed.red is None:
            parsed.task.red_reason = marker.reason(parsed)
        elif parsed.red:
            parsed.task.red_reason = "its Red field says so"
        parsed.task.red = bool(parsed.task.red_reason)


class _Marker:
    def __init__(self, parsed_tasks: list[ParsedTask], words: Words, page: Outline | None) -> None:
        self._tasks = [parsed.task for parsed in parsed_tasks]
        self._phases = {parsed.phase for parsed in parsed_tasks}
        self._words, self._page = words, page
        # An order at the start of a line, a step or a clause. `before implementing` is none.
        self._order = re.compile(
            rf"(?m)(?:^[\W\dx]{{0,12}}|[:：;；,，.。] ?|(?i:\b(?:and|then) )|然后|再|并){words.any_of('implement')}"
        )
        self._sections: dict[Section, str] = {}

    def reason(self, parsed: ParsedTask) -> str:
        """Why the task is red, or nothing."""
        task = parsed.task
        title = re.sub(r"^(?:\[(?:US|Story)[^\]]*\] )+", "", task.description[:2000])
        writes_tests = self._is_about_tests(title)
        if task.run or not (writes_tests or self._has_tags):
            return ""
        body, *groups = re.split(r"(?:^|\n\n)Part of \S+: ", task.body[:_READ])
        text = _prose(f"{title}\n{body}")
        if self._order.search(text) or _SEEN_TO_PASS.search(text):
            return ""
        sections = [section for section in self._above(task.line) if self._is_part(section)]
        if not writes_tests:
            titles = [] if _NOT_WRITING.match(title) else [title, *(section.block.text for section in sections)]
            return next((f'it is marked "{plain(each[:60])}"' for each in titles if _TAG.search(each)), "")
        if said := self._mark(text) or (task.line < self._last_code and _said(_TDD, title)):
            return f'it says "{said}"'
        if said := next(filter(None, (self._mark(_prose(group)) for group in groups)), ""):
            return f'its group says "{said}"'
        for section in reversed(sections):
            if section not in self._sections:
                self._sections[section] = self._section_reason(section)
            if self._sections[section]:
                return self._sections[section]
        if len(self._phases) > 1 and (said := self._mark(parsed.phase.name)):
            return f'its phase says "{said}"'
        return self._named.get(task.id, "")

    def _mark(self, text: str) -> str:
        """The words by which a text says that tests come first."""
        return _said(_SEEN_TO_FAIL, text) or _said(self._words.pattern("tests_first"), text) or _said(_TAG, text)

    def _is_about_tests(self, title: str) -> bool:
        """Whether tests are what a title leads with, as in `Contract test for …`, and not `Add a parser with tests`."""
        if not re.search(r"(?i)test|spec", title) and not self._words.pattern("tests").search(title):
            return False
        title = re.sub(
            r"`[^`]*`|[\w.-]*/[\w./-]+|\w+\.[a-z.]{2,}", lambda n: " test " if _TEST_FILE.search(n[0]) else "", title
        )
        clauses = re.split(r"[:：]|\s[-–—]\s", re.split(r"(?<=\S.)[(（]", title)[0])
        for clause in clauses[: 2 if len(clauses[0].split()) <= 4 else 1]:
            if _NOT_WRITING.match(clause):
                return False
            if found := self._words.pattern("tests").search(clause):
                before = clause[: found.start()]
                if _NOT_TESTS.match(clause, found.end()):
                    return False
                return len(before.split()) <= 6 and len(before) <= 50 and not _WITH_CODE.search(before)
        return False

    def _section_reason(self, section: Section) -> str:
        heading, where = plain(section.block.text[:300]), f"line {section.block.line}"
        held, prose = self._held[section], self._opening(section)
        has_code_after = not self._is_about_tests(held[-1].description[:2000])
        is_of_tests = self._is_about_tests(section.group.name)
        if said := self._mark(heading) or ((has_code_after or is_of_tests) and _said(_TDD, heading)):
            return f'the heading at {where} says "{said}"' if held[0].line < self._last_code else ""
        if said := self._mark(prose) or (has_code_after and _said(_TDD, prose)):
            return f'its section, at {where}, says "{said}"' if held[0].line < self._last_code else ""
        # Spec Kit's template has its note under the first story only. The later stories just have this order.
        following = self._following.get(section)
        if is_of_tests and following and self._words.pattern("implementation").match(following.group.name):
            return f'"{heading[:60]}", at {where}, comes just before "{following.group.name[:60]}"'
        return ""

    def _opening(self, section: Section) -> str:
        """The prose between a heading and its first task or subheading."""
        first, texts = self._held[section][0].line, []
        for block in self._page.blocks[section.block.index + 1 : section.block.index + 50] if self._page else []:
            if block.line >= first or block.kind == "heading":
                break
            texts += [block.text] if block.kind != "fence" else []
        return _prose("\n".join(texts)[:_READ])

    def _is_part(self, section: Section) -> bool:
        """Whether it holds some of the plan's tasks, and not all."""
        return len(self._held[section]) < len(self._tasks)

    def _above(self, line: int) -> list[Section]:
        at = bisect_right(self._starts, line - 1)
        chain = self._page.sections[at - 1].chain() if self._page and at else []
        # A task that is a heading is not under the heading before it, unless that is its parent.
        is_heading = self._page and at < len(self._starts) and self._starts[at] == line
        return self._page.sections[at].chain()[:-1] if self._page and is_heading else chain

    @cached_property
    def _starts(self) -> list[int]:
        return [section.block.line for section in self._page.sections] if self._page else []

    @cached_property
    def _held(self) -> dict[Section, list[PlanTask]]:
        held = defaultdict(list)
        for task in self._tasks:
            for section in self._above(task.line):
                held[section].append(task)
        return held

    @cached_property
    def _following(self) -> dict[Section, Section]:
        """For each section with tasks, the next such section under the same heading."""
        children = defaultdict(list)
        for section in self._held:
            children[section.parent].append(section)
        return {before: after for siblings in children.values() for before, after in pairwise(siblings)}

    @cached_property
    def _last_code(self) -> int:
        """The line of the last task that is not about tests. After it, nothing could make a test pass."""
        return next((task.line for task in reversed(self._tasks) if not self._is_about_tests(task.description)), 0)

    @cached_property
    def _has_tags(self) -> bool:
        headings = (section.block.text for section in (self._page.sections if self._page else []))
        return any(_TAG.search(text[:2000]) for text in (*headings, *(task.description for task in self._tasks)))

    @cached_property
    def _named(self) -> dict[str, str]:
        """The tasks that a remark such as `T003 comes before T004 (tests first)` starts with."""
        own, named = {task.line for task in self._tasks}, {}
        for block in self._page.blocks if self._page else []:
            first = re.match(r"\W*([A-Za-z]+-?\d[\w.]*)", block.text) if block.kind in ("item", "paragraph") else None
            if first and block.line not in own and (said := self._mark(_prose(block.text[:500]))):
                named[first[1]] = f'line {block.line} names it, and says "{said}"'
        return named


def _prose(text: str) -> str:
    """Without code and emphasis. A sample in a fence may say anything."""
    return CODE.sub("…", "".join(text.split("```")[::2])).replace("*", "")


def _said(pattern: re.Pattern[str], text: str) -> str:
    found = pattern.search(text)
    return found[0].strip(" :：-–—()[]") if found else ""
