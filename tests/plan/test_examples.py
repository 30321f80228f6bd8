"""The example plans: as they are, as editors save them, and ticked."""

import re
import unicodedata
from dataclasses import replace

import pytest

from swamr.plan import lint, read_plan, write_back
from tests.support import ROOT

EXAMPLES = {
    "native.md": ("table", 7),
    "speckit.md": ("speckit", 7),
    "kiro.md": ("kiro", 5),
    "openspec.md": ("openspec", 5),
    "headings.md": ("headings", 3),
    "checklist.md": ("checklist", 6),
    "phases.md": ("sections", 3),
    "steps.md": ("list", 4),
    "cursor.plan.md": ("cursor", 3),
    "execplan.md": ("checklist", 4),
    "gsd-roadmap.md": ("sections", 3),
    "gsd-plan.md": ("gsd", 2),
    "bmad-story.md": ("checklist", 3),
    "backlog-task.md": ("backlog", 1),
    "tasks.json": ("array", 3),
    "taskmaster.json": ("taskmaster", 2),
    "beads.jsonl": ("beads", 3),
    "prd.json": ("ralph", 2),
}
ANY_FILE = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: "\ufeff" + text,
    "tabs": lambda text: re.sub(r"(?m)^(?:  )+", lambda indent: "\t" * (len(indent[0]) // 2), text),
    "no-break spaces": lambda text: text.replace(" ", "\xa0"),
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "no last newline": str.rstrip,
}
MARKDOWN = {
    "front matter": lambda text: "---\ntitle: x\ntags:\n- [ ] no\n---\n" + text,
    "stars": lambda text: re.sub(r"(?m)^( *)- ", r"\1* ", text),
    "indented": lambda text: re.sub(r"(?m)^", "    ", text),
    "capitals": lambda text: re.sub(
        r"Phase|Task|Track|Depends [Oo]n|Status|Agent|None|\[x]", lambda w: w[0].upper(), text
    ),
    "small letters": lambda text: re.sub(
        r"Phase|Task|Track|Depends On|Status|ID|None|\[P]", lambda w: w[0].lower(), text
    ),
}
# Front matter opens its file, and YAML has neither tabs nor a choice of bullets and letter case.
YAML = {"cursor.plan.md", "backlog-task.md", "gsd-plan.md"}
SAVED = [
    (name, way)
    for name in EXAMPLES
    for way in [*ANY_FILE, *(MARKDOWN if name.endswith(".md") and name not in YAML else [])]
    if not (name in YAML and way == "tabs")
]


def example(name):
    return (ROOT / "examples" / "plans" / name).read_text()


def gist(text):
    return [
        replace(task, line=0, inferred=list(task.inferred), body=re.findall(r"\w+", task.body.casefold()))
        for task in read_plan(text, "plan").tasks
    ]


@pytest.mark.parametrize("name", EXAMPLES)
def test_each_example_is_its_dialect_and_has_no_warning(name):
    plan = read_plan(example(name), "plan")
    assert (plan.dialect, len(plan.tasks)) == EXAMPLES[name]
    assert [each for each in plan.diagnostics + lint(plan, name) if each.severity != "note"] == []


@pytest.mark.parametrize(("name", "way"), SAVED)
def test_a_file_as_an_editor_saves_it_reads_and_ticks_the_same(name, way):
    clean, save = example(name), (ANY_FILE | MARKDOWN)[way]
    assert gist(save(clean)) == gist(clean)
    ids = [task.id for task in gist(clean)]
    assert write_back(save(clean), name, ids).casefold() == save(write_back(clean, name, ids)).casefold()


def test_accents_are_read_the_same_however_they_are_composed():
    text = "| ID | Tâche | Dépend de | État |\n|-|-|-|-|\n| A | Créer | - | terminé |\n| B | Régler | A | à faire |\n"
    decomposed = unicodedata.normalize("NFD", text)
    assert gist(decomposed) == gist(text)
    assert [task.status for task in gist(write_back(decomposed, "plan", ["B"]))] == ["completed", "completed"]
