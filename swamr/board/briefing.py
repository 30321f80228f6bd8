"""The posts relevant to a task, from the whole history.

Ranking every post that has some word of the task would cost as much as the history is long. So the index is asked for
each term's newest `COMMON` posts. For most terms that is all there are. The rest are common: they count for less, and
are searched for together, which finds an old post that has several of them. Only the best candidates are then read.
"""

import re
from collections import Counter
from dataclasses import dataclass

from sqlalchemy import Connection, bindparam

from swamr.board import paths
from swamr.board.caller import Caller
from swamr.board.models import Briefing, Post, Relevant
from swamr.board.posts import POSTS, files_of
from swamr.board.schema import posts

COMMON = 300
COMMON_WEIGHT = 0.25
TERM_LIMIT = 20
PAGE = 100

_WORD = re.compile(r"[^\W_]+")
_PATH = re.compile(r".+/.+|.*\w\w\.[A-Za-z][A-Za-z0-9]{0,7}|\w\.(?:py|js|ts|md|go|rs|c|h)")
_STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """about add after all also and any are been before but can could does each file files fix for from had has
        have how into its make more must need needs new not now one only other our out should some than that the their
        them then there these they this test tests too use was were what when where which while who why will with would
        you your""",
    )
)
_CANDIDATES = POSTS.add_columns(posts.c.seq).where(posts.c.seq.in_(bindparam("seqs", expanding=True)))


@dataclass(frozen=True)
class _Term:
    text: str
    is_path: bool
    hits: frozenset[int]

    @property
    def common(self) -> bool:
        return len(self.hits) >= COMMON

    @property
    def weight(self) -> float:
        return COMMON_WEIGHT if self.common else 1


def paths_in(task: str) -> list[str]:
    tokens = (token.rstrip(".-/").removeprefix("./") for token in re.findall(r"[\w./-]+", task.replace("\\", "/")))
    found = (token for token in tokens if len(token) <= 500 and _PATH.fullmatch(token) and _WORD.search(token))
    return list(dict.fromkeys(found))[:TERM_LIMIT]


def keywords_in(task: str) -> list[str]:
    """The first distinct words that say something, since a task's title comes before its details."""
    words = (word for word in _WORD.findall(task.lower()) if 3 <= len(word) <= 100 and word not in _STOP_WORDS)
    return sorted(list(dict.fromkeys(words))[:TERM_LIMIT])


def _phrase(text: str) -> str:
    return " ".join(_WORD.findall(text))


def brief(caller: Caller, task: str, limit: int) -> Briefing:
    limit = min(limit, PAGE)
    files, keywords = paths_in(task), keywords_in(task)
    with caller.reading() as db:
        terms = [
            _Term(
                text.lower(), is_path, frozenset(caller.board.backend.search(db, caller.hub, [_phrase(text)], COMMON))
            )
            for texts, is_path in ((files, True), (keywords, False))
            for text in texts
        ]
        rows = db.execute(_CANDIDATES, {"seqs": _candidates(caller, db, terms, limit)}).mappings()
        found = {row["seq"]: Post(**row) for row in rows}
    ranked = sorted(((_score(post, seq, terms), seq) for seq, post in found.items()), reverse=True)
    best = [
        Relevant(**{**vars(found[seq]), "content": found[seq].content[:300], "score": score})
        for score, seq in ranked[:limit]
        if score > 0.5
    ]
    return Briefing(task=task, extracted_paths=files, extracted_keywords=keywords, count=len(best), posts=best)


def _candidates(caller: Caller, db: Connection, terms: list[_Term], limit: int) -> list[int]:
    promise: Counter[int] = Counter()
    for term in terms:
        worth = (30 if term.is_path else 4) if not term.common else (20 if term.is_path else 1)
        for seq in term.hits:
            promise[seq] += worth
    chosen = set(sorted(promise, key=lambda seq: (promise[seq], seq), reverse=True)[: 2 * limit + 20])
    # Rarest first: the further back a term's hits reach, the rarer it is.
    common = sorted((term for term in terms if term.common), key=lambda term: (not term.is_path, min(term.hits)))
    for size in range(len(common), 1, -1):
        together = caller.board.backend.search(db, caller.hub, [_phrase(term.text) for term in common[:size]], limit)
        chosen.update(together)
        if len(together) == limit:
            break
    return list(chosen)


def _score(post: Post, seq: int, terms: list[_Term]) -> float:
    """3 for each path, up to 2 for the share of the words, and 0.5 for a post that says who did or does something."""
    text = "\n".join([post.content, (post.task_key or "").removeprefix(paths.FILE), *files_of(post)]).lower()
    words = [term for term in terms if not term.is_path]
    # The index also knows a word by its stem.
    share = sum(term.weight for term in words if seq in term.hits or term.text in text)
    score = 3 * sum(term.is_path and term.text in text for term in terms)
    bonus = 0.5 if post.kind in ("result", "claim", "assign") else 0
    return round(score + 2 * share / (sum(term.weight for term in words) or 1) + bonus, 2)
