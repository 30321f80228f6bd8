import pytest

from swamr.board import briefing, posts
from swamr.board.caller import SWAMR, Caller


def fill(server, hub, texts):
    with Caller(server.board, hub, SWAMR).writing() as write:
        for text in texts:
            posts.store(write, posts.draft(write, SWAMR, "general", "message", text))


def test_paths_count_three_words_two_and_results_a_half(ann):
    ann.post("general", "lunch is at noon")
    ann.post("general", "the LEDGER has rounding in src/money.py")
    ann.report("general", "T1", "done", "tidied up", ["src/money.py"])
    ann.claim_file("general", "./src/money.py", "mine")
    ann.post("general", "rounding in the ledger")
    found = ann.briefing("Fix the ledger rounding in ./src/money.py.")
    assert (found.extracted_paths, found.extracted_keywords) == (
        ["src/money.py"],
        ["ledger", "money", "rounding", "src"],
    )
    assert [(post.score, post.content) for post in found.posts] == [
        (5.0, "the LEDGER has rounding in src/money.py"),
        (4.5, "mine"),
        (4.5, "tidied up"),
        (1.0, "rounding in the ledger"),
    ]
    assert ann.briefing("Fix the ledger rounding", 1).count == 1


def test_a_word_is_found_by_its_stem(ann):
    ann.post("general", "we migrated the accounts")
    assert [post.score for post in ann.briefing("migrating account").posts] == [2]


def test_an_old_post_is_found_behind_many_that_share_its_common_words(server, hub, ann):
    rare = ann.post("general", "the quokka is slow")
    common = ann.post("general", "cache and parser disagree")
    fill(server, hub, [f"{word} note" for word in ("cache", "parser") * (briefing.COMMON + 10)])
    assert ann.briefing("quokka cache parser").posts[0].post_id == rare.post_id
    assert ann.briefing("parser cache").posts[0].post_id == common.post_id


@pytest.mark.parametrize("task", ["", "the and", 'NEAR("a" OR b*) AND -c:^ & !d <-> \'', "_/_ ../.. ½½½ 日本語"])
def test_a_task_is_never_read_as_a_query(ann, task):
    ann.post("general", "something unrelated")
    assert ann.briefing(task).posts == []
