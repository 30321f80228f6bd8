"""Task tables, the native dialect among them. Columns are found by name, in any order."""

import re
from dataclasses import dataclass

from swamr.errors import listed
from swamr.plan import inline
from swamr.plan.dialects.fields import Field, apply, is_none, read_title
from swamr.plan.dialects.outline import Outline
from swamr.plan.inline import BOX, id_prefix, plain, unmarked
from swamr.plan.limits import MAX_TASKS, within
from swamr.plan.markdown import Block, Row
from swamr.plan.parsed import Group, Mark, OrderHint, ParsedTask
from swamr.plan.words import fold

_EXTEND = "rename its columns (ID, Task, Depends On), or add their names under [plan.words] in config.toml"
_TASK_TRAITS = {"depends_on", "status", "agent", "size", "criteria", "files", "run", "verify"}


@dataclass
class Table:
    block: Block
    header: list[str]
    rows: list[Row]
    meanings: list[str | None]
    id_column: int | None = None
    title_column: int | None = None
    titles_have_ids: bool = False
    says_task: bool = False
    is_sure: bool = False
    """Whether its own columns show that it holds tasks. Other tables need their company to show it."""

    def column(self, at: int) -> list[str]:
        return [row.cells[at] for row in self.rows if at < len(row.cells) and row.cells[at]]

    def cell(self, row: Row, at: int | None) -> str:
        return row.cells[at] if at is not None and at < len(row.cells) else ""


class Tables:
    """The tables of a page, sorted into those that hold tasks and the rest."""

    def __init__(self, page: Outline) -> None:
        self.page = page
        self._task_word = re.compile(rf"{page.words.any_of('task', 'step')}(?: #?|#)(?=\S{{0,12}}\d)")
        self._phases: dict[str, Group] = {}
        self.all = self._gather()
        self._settle()

    def _gather(self) -> list[Table]:
        tables: list[Table] = []
        for block in self.page.blocks:
            if block.kind != "table":
                continue
            header, last = block.rows[0].cells, tables[-1] if tables else None
            meanings = [self._meaning(plain(name)) for name in header]
            if last and last.id_column is not None and len(header) == len(last.header):
                beside = self.page.section_of[block.index] is self.page.section_of[last.block.index]
                if beside and meanings[last.id_column] is None and self._is_id(header[last.id_column]):
                    last.rows += block.rows
                    continue
            tables.append(Table(block, [plain(name) for name in header], block.rows[1:], meanings))
            within(len(block.rows) - 1, MAX_TASKS, "tasks", block.line)
            self._find_columns(tables[-1])
        return tables

    def _meaning(self, name: str) -> str | None:
        """A column's name may be qualified, as in `Hard dependencies` and `Review status`."""
        words = self.page.words
        last = words.label(name.rpartition(" ")[2])
        is_noun = name.casefold().endswith(("status", "dependencies", "deps")) and not re.match(
            "(?i)ext|pack|lib|soft", name
        )
        return words.label(name) or (last if is_noun else None)

    def _find_columns(self, table: Table) -> None:
        table.id_column = self._id_column(table)
        titles = self._title_columns(table)
        table.title_column = next(iter(titles), None)
        named = [at for at in (table.id_column, *titles) if at is not None and fold(table.header[at]) != "tasks"]
        table.says_task = any(self.page.words.pattern("task").match(table.header[at]) for at in named)
        has_links = "depends_on" in table.meanings
        if table.id_column is not None:
            table.is_sure = has_links or (table.says_task and not self._in_non_task_section(table))
            return
        table.is_sure = table.says_task and has_links and len(table.header) > 2
        if titles:
            leads = [self._leading_id(cell) for cell in table.column(titles[0])]
            table.titles_have_ids = len(leads) < 2 * len({leading_id.id for leading_id in leads if leading_id}) > 2

    def _named(self, table: Table, meaning: str) -> list[int]:
        columns = [at for at, said in enumerate(table.meanings) if said == meaning]
        return sorted(columns, key=lambda at: self.page.words.rank(meaning, table.header[at]))

    def _id_column(self, table: Table) -> int | None:
        """A column that is named for ids, or a Task column that holds them."""
        ids = [
            at for at in self._named(table, "id") if _mostly([len(self._id(c).split()) == 1 for c in table.column(at)])
        ]
        # A column headed `Tasks` counts or lists them.
        coded = [
            at for at in self._named(table, "task") if fold(table.header[at]) != "tasks" and self._holds_ids(table, at)
        ]
        # Beside a column of real ids, `#` only counts the rows.
        if ids and coded and len(table.header) > 2 and all(cell.isdigit() for cell in table.column(ids[0])):
            return coded[0]
        return next(iter(ids + coded), self._id_column_for_links(table))

    def _id_column_for_links(self, table: Table) -> int | None:
        """Dependencies need ids to point at: the first column, or one such as `Story ID`."""
        if "depends_on" not in table.meanings:
            return None
        if table.meanings[0] in (None, "title") and self._holds_ids(table, 0):
            return 0
        return next(
            (at for at, name in enumerate(table.header) if name.endswith(" ID") and not table.meanings[at]), None
        )

    def _title_columns(self, table: Table) -> list[int]:
        """The columns that are named for titles. Between ids and dependencies, any column of words will do."""
        titles = [
            at
            for meaning in ("task", "title", "details")
            for at in self._named(table, meaning)
            if at != table.id_column
        ]
        if titles or table.id_column is None or "depends_on" not in table.meanings:
            return titles
        if any(_are_names(table.column(at)) for at in self._named(table, "phase")):
            return []
        unknown = [at for at, said in enumerate(table.meanings) if said is None and at != table.id_column]
        return [at for at in unknown if _mostly([not self._is_id(c.split(",")[0]) for c in table.column(at)])]

    def ids(self, table: Table) -> set[str]:
        return {self._id(cell) for cell in table.column(table.id_column or 0)}

    def _holds_ids(self, table: Table, at: int) -> bool:
        return _mostly([self._is_id(cell) for cell in table.column(at)[:50]])

    def _id(self, cell: str) -> str:
        text = unmarked(cell)
        text = text[box.end() :] if (box := BOX.match(text)) else text
        text = text[word.end() :] if (word := self._task_word.match(text)) else text
        return re.sub(r" ?(?:\[P\]|\(\w{1,12}\))$", "", text).lstrip("#[").rstrip(".:：]")

    def _is_id(self, cell: str) -> bool:
        found = inline.leading_id(self._id(cell))
        return found is not None and not found.rest

    def _leading_id(self, title: str) -> inline.LeadingId | None:
        found = inline.leading_id(self._task_word.sub("", title, 1))
        return found if found and found.rest and re.search(r"\d", found.id) else None

    def choose_loosely(self) -> None:
        """Where a plan has no other tasks, take a table of phases, or task ids beside an unknown column."""
        headed = len({section.group.key for section in self.page.sections if section.group.word})
        for table in self.all:
            # With a heading for each phase, a table of their statuses is only a summary.
            tracks_phases = {"phase", "status"} <= set(table.meanings) and len(table.rows) > max(headed, 1)
            if "phase" in table.meanings and "depends_on" in table.meanings and table.title_column is None:
                table.title_column = table.meanings.index("phase")
            elif table.meanings[0] == "phase" and "depends_on" in table.meanings and self._holds_ids(table, 0):
                table.id_column = 0
            elif tracks_phases and table.id_column is not None and table.title_column is None:
                table.title_column = table.meanings.index("phase")
            elif table.id_column is not None and self.page.words.pattern("task").match(table.header[table.id_column]):
                unknown = (at for at, said in enumerate(table.meanings) if said is None and at != table.id_column)
                table.title_column = next(unknown, None) if "status" in table.meanings else None
            else:
                continue
            table.is_sure = True
        self._settle()

    def _settle(self) -> None:
        self.chosen = self._choose()
        self.has_codes = bool(self._series(self.chosen) - {""})
        self.count = sum(len(table.rows) for table in self.chosen)
        self.has_dependencies = any("depends_on" in t.meanings or "blocks" in t.meanings for t in self.chosen)

    def _choose(self) -> list[Table]:
        possible = [table for table in self.all if table.title_column is not None and table.rows]
        plain_tables = [table for table in possible if table.is_sure and not self._in_non_task_section(table)]
        main, known = self._series(plain_tables), {tuple(table.header) for table in plain_tables}

        def stays(table: Table) -> bool:
            """Risks and decisions have ids and dependencies too, but in a series and with columns of their own."""
            is_alike = tuple(table.header) in known and (table.says_task or table.is_sure)
            return (
                not (main and self._in_non_task_section(table))
                or is_alike
                or (table.says_task and table.is_sure)
                or bool(self._series([table]) & main)
            )

        possible = list(filter(stays, possible))
        sure = [table for table in possible if table.is_sure]
        series, headers = self._series(sure), {tuple(table.header) for table in sure}
        return [t for t in possible if t.is_sure or tuple(t.header) in headers or self._fits(t, series)]

    def _series(self, tables: list[Table]) -> set[str]:
        return {id_prefix(self._id(cell)) for t in tables if t.id_column is not None for cell in t.column(t.id_column)}

    def _in_non_task_section(self, table: Table) -> bool:
        section = self.page.section_of[table.block.index]
        return section is not None and section.is_non_task

    def _fits(self, table: Table, series: set[str]) -> bool:
        section = self.page.section_of[table.block.index]
        chain = section.chain() if section else []
        in_phase = any(above.group.word for above in chain if above.level > 1)
        traits = _TASK_TRAITS.intersection(table.meanings)
        if section and section.is_non_task:
            return False
        if table.id_column is None:
            is_list = "task" in table.meanings and fold(table.header[table.title_column or 0]) != "tasks"
            return not series and is_list and bool(traits or in_phase)
        if series:
            id_prefixes = {id_prefix(self._id(cell)) for cell in table.column(table.id_column)}
            return id_prefixes <= series and (in_phase or id_prefixes != {""}) and bool(traits or in_phase)
        return bool(traits) or in_phase or any(self.page.words.says("task_list", s.group.name) for s in chain)

    def read(self) -> list[ParsedTask]:
        """Read the rows. A table of other columns that only repeats known ids is a summary, and adds to those tasks."""
        parsed_tasks: list[ParsedTask] = []
        known: dict[str, tuple[ParsedTask, list[str]]] = {}
        for table in sorted(self.chosen, key=lambda table: "depends_on" not in table.meanings):
            read = self._read_table(table)
            earlier = [known.get(parsed.task.id) for parsed in read]
            if all(entry and entry[1] != table.header for entry in earlier) and _sums_up(read, known):
                for entry, repeat in zip(filter(None, earlier), read, strict=True):
                    if not entry[0].marks:
                        entry[0].marks, entry[0].task.status = repeat.marks, repeat.task.status
                continue
            parsed_tasks += read
            known |= {parsed.task.id: (parsed, table.header) for parsed in read if parsed.task.id}
        return sorted(parsed_tasks, key=lambda parsed: parsed.task.line)

    def _read_table(self, table: Table) -> list[ParsedTask]:
        parsed_tasks = []
        divider: Group | None = None
        for row in table.rows:
            filled = [cell for cell in row.cells if cell.strip(" -–—.…")]
            first = self.page.group(filled[0]) if filled and not self._is_plain_row(table, row) else None
            if first and first.word:
                divider = first
            elif filled and row.cells != table.block.rows[0].cells and (parsed := self._read_row(table, row, filled)):
                parsed.phase = divider or parsed.phase
                parsed_tasks.append(parsed)
        return parsed_tasks

    def _is_plain_row(self, table: Table, row: Row) -> bool:
        task_id = self._id(table.cell(row, table.id_column))
        if table.id_column is None:
            return sum(map(bool, row.cells)) > 1
        return len(task_id.split()) == 1 and bool(table.cell(row, table.title_column))

    def _read_row(self, table: Table, row: Row, filled: list[str]) -> ParsedTask | None:
        page = self.page
        id_cell, text = table.cell(row, table.id_column), table.cell(row, table.title_column)
        task_id = "" if not id_cell.strip(" -–—") else self._id(id_cell)
        if (
            len(filled) == 1 and not self._is_id(id_cell) and len(table.header) > 1 and table.id_column is not None
        ) or (fold(filled[0][:20]) in ("total", "totals", "合计", "合計")):
            return None
        if len(row.cells) > len(table.header) and any(row.cells[len(table.header) :]):
            page.problems.warn(
                row.line, "this row has more cells than its table has columns; write a pipe in text as \\|"
            )
        parsed = page.parsed(task_id, row.line, page.section_of[table.block.index])
        if table.id_column == 0 and table.meanings[0] == "phase":
            parsed.phase = page.group(f"{table.header[0]} {task_id}")
        text = self._read_marks(parsed, table, row, text)
        found = self._leading_id(text) if table.id_column is None else None
        if found and (found.set_off or "." in found.id or table.titles_have_ids):
            parsed.task.id, text = found.id, found.rest
        read_title(page, parsed, text)
        parsed.parallel |= "[P]" in id_cell
        parsed.needs = [] if "depends_on" in table.meanings else parsed.needs
        parsed.task.body = "\n".join(self._read_cells(parsed, table, row))
        page.inherit_status(parsed, page.section_of[table.block.index])
        return parsed

    def _read_marks(self, parsed: ParsedTask, table: Table, row: Row, text: str) -> str:
        """Take a status that is shown in the id or the title, and return the title without it."""
        id_cell = table.cell(row, table.id_column)
        if "status" not in table.meanings:
            whole, (text, status) = text, self.page.statuses.split(text)
            parsed.task.status = status or self.page.statuses.split(id_cell)[1] or "pending"
            self.page.report_ending(parsed, whole)
            for at, cell in enumerate(row.cells):
                if (box := BOX.match(cell.removeprefix("- "))) and (at == 0 or at == table.title_column):
                    parsed.task.status = self.page.statuses.of_box(box[1])
                    parsed.marks = [Mark("cell", row.line, at, cell)]
                    text = cell.removeprefix("- ")[box.end() :] if at == table.title_column else text
        if parsed.task.status == "pending" and (
            inline.is_struck(id_cell) or (inline.is_struck(text) and text.endswith("~~"))
        ):
            parsed.task.status = "skipped"
        return text

    def _read_cells(self, parsed: ParsedTask, table: Table, row: Row) -> list[str]:
        """Apply the other cells, and return those that are only text."""
        notes = []
        for at, (name, meaning, cell) in enumerate(zip(table.header, table.meanings, row.cells, strict=False)):
            if at in (table.id_column, table.title_column) or (meaning == "id" and cell.isdigit()):
                continue
            if meaning == "phase" and plain(cell):
                label = f"{name} {plain(cell)}" if plain(cell)[0].isdigit() else plain(cell)
                parsed.phase = self._phases.get(label) or self._phases.setdefault(label, self.page.group(label))
                continue
            found = Field(meaning or "", name, row.line, cell, mark=Mark("cell", row.line, at, cell))
            if not apply(self.page, parsed, found, in_cell=True):
                text = inline.BREAK.sub("\n", cell)
                notes.append(text if meaning == "details" or not name else f"{name}: {text}")
        return notes

    def lend_marks(self, parsed_tasks: list[ParsedTask]) -> None:
        """Where the tasks are headings, a table that tracks them by id shows which are done."""
        by_id = {parsed.task.id: parsed for parsed in parsed_tasks if all(mark.kind == "box" for mark in parsed.marks)}
        of_phases = any(parsed.stands_for for parsed in parsed_tasks)
        meanings = ("phase",) if of_phases else ("task", "step")
        for table in self.all:
            says_task = self.page.words.pattern(*meanings).search(
                table.header[0] if of_phases else " ".join(table.header)
            )
            if not says_task or "status" not in table.meanings:
                continue
            at = table.meanings.index("status")
            for row in table.rows:
                cell = table.cell(row, table.id_column or 0)
                name = leading_id.id if (leading_id := self._leading_id(plain(cell))) else self._id(cell)
                if name and (parsed := by_id.pop((of_phases and self.page.group(cell).number) or name, None)):
                    parsed.marks.append(Mark("cell", row.line, at, table.cell(row, at)))
                    if parsed.task.status == "pending":
                        parsed.task.status = self.page.statuses.read(table.cell(row, at)) or "pending"

    def order_hints(self, *, unchosen_only: bool) -> list[OrderHint]:
        """Tables that give the dependencies of tasks that are written out elsewhere."""
        found = []
        chosen = {table.block for table in self.chosen if unchosen_only}
        for table in self.all:
            if table.id_column is not None and "depends_on" in table.meanings and table.block not in chosen:
                at = table.meanings.index("depends_on")
                links = [([table.cell(row, at)], [self._id(table.cell(row, table.id_column))]) for row in table.rows]
                found.append(OrderHint("dependency table", table.block.line, links))
        return found

    def report_unread(self, parsed_tasks: list[ParsedTask]) -> None:
        """Warn of each table that looks like tasks and gave none, and of a column that looks like dependencies."""
        ids = {parsed.task.id for parsed in parsed_tasks}
        chosen = {table.block for table in self.chosen}
        for table in self.all:
            own = self.ids(table)
            links = self._linking_column(table, own | ids if table.block in chosen else own)
            if table.block in chosen and links and not self.has_dependencies:
                message = f'the column "{links}" holds task ids but is not known to mean "depends on"; {_EXTEND}'
                self.page.problems.warn(table.block.line, message)
            elif table.block not in chosen and not own & ids and self._looks_like_tasks(table, links, bool(ids)):
                columns = listed(table.header)
                message = f"this table looks like tasks, but its columns ({columns}) are not understood; {_EXTEND}"
                self.page.problems.warn(table.block.line, message)

    def report_left_out(self, parsed_tasks: list[ParsedTask], dialect: str) -> None:
        """Warn of a table with the columns of tasks that gave none, unless it only sums them up."""
        ids = {name for parsed in parsed_tasks for name in (parsed.task.id, parsed.alias, *parsed.parents)}
        chosen = {table.block for table in self.chosen}
        for table in self.all:
            has_columns = table.title_column is not None and (
                table.is_sure or (table.says_task and table.id_column is not None)
            )
            if (
                not has_columns
                or not table.rows
                or (dialect == "table" and table.block in chosen)
                or self.ids(table) & ids
            ):
                continue
            section = self.page.section_of[table.block.index]
            if table.block in chosen:
                why = f"the plan was read as {dialect}; write all tasks in one form"
            elif section and section.is_non_task:
                why = f'it is left out for being under "{section.group.name[:60]}"; if it is tasks, rename that'
            else:
                continue
            self.page.problems.warn(table.block.line, f"this table looks like tasks, but {why}")

    def has_unknown_links(self) -> bool:
        """Whether a table's rows point at each other, as tasks do, in columns that are not understood."""
        return any(self._holds_ids(table, 0) and self._linking_column(table, self.ids(table)) for table in self.all)

    def _linking_column(self, table: Table, ids: set[str]) -> str | None:
        for at, name in enumerate(table.header):
            if table.meanings[at] is None and at not in (table.id_column or 0, table.title_column):
                cells = [cell for cell in table.column(at) if not is_none(self.page, cell)]
                named = [self._id(re.split(r"[,，、 ]", cell)[0]) for cell in cells]
                # Hours and points fill every row; dependencies leave at least the first task without.
                if _mostly([word in ids for word in named]) and (
                    len(cells) < len(table.rows) or not named[0].isdigit()
                ):
                    return name
        return None

    def _looks_like_tasks(self, table: Table, links: str | None, has_tasks: bool) -> bool:
        section = self.page.section_of[table.block.index]
        is_of_phases = table.meanings[0] == "phase" or ("phase" in table.meanings and table.title_column is None)
        if len(table.header) < 2 or not table.rows or self._in_non_task_section(table) or (is_of_phases and has_tasks):
            return False
        has_ids = table.id_column is not None or self._holds_ids(table, 0)
        is_lookup = len(table.header) == 2 and not any(map(id_prefix, self.ids(table)))
        foreign = not (is_lookup or any(table.meanings[1:])) and (not has_tasks or bool(section and section.group.word))
        return has_ids and (bool(links) or foreign or "depends_on" in table.meanings or "task" in table.meanings)


def _sums_up(rows: list[ParsedTask], known: dict[str, tuple[ParsedTask, list[str]]]) -> bool:
    """Known ids in a phase of their own, or plain numbers, are a summary only if the titles recur too."""
    same = [row.task.description[:12] == known[row.task.id][0].task.description[:12] for row in rows]
    return _mostly(same) or not any(row.phase.word or row.task.id.isdigit() for row in rows)


def _are_names(cells: list[str]) -> bool:
    """Whether a Phase column names each row, rather than sorting the rows into phases."""
    return len(set(cells)) == len(cells) and not _mostly([bool(re.search(r"\d", cell)) for cell in cells])


def _mostly(facts: list[bool]) -> bool:
    return 2 * sum(facts) > len(facts)
