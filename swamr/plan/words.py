"""The words of a plan, in one place. `[plan.words]` in the config adds to any list here."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

# What a column or a field may be called. Case, spaces and punctuation do not count.
_LABELS = {
    "id": "id, task id, task no, task number, key, ticket, ref, wbs, #, no, nr, num, number, step, №, n°, 编号, 序号, "
    "步骤, 任务id, 任务编号, 任务号, 編號, 番号, タスクid, 번호, номер",
    "task": "task, tasks, subtask, sub-task, 任务, 任務, タスク, 작업, 태스크, tarea, tarefa, tâche, aufgabe, taak, "
    "attività, zadanie, задача, görev",
    "title": "title, task name, task title, name, summary, work item, item, action, activity, story, user story, "
    "work, todo, 标题, 名称, 任务名称, 任务名, 事项, タイトル, タスク名, 作業, 제목, título, titre, titel, nombre, "
    "название",
    "details": "description, task description, details, what, 描述, 任务描述, 任务内容, 内容, 说明, 說明, 説明, "
    "作業内容, 설명, 내용, descripción, descrição, descrizione, beschreibung, описание",
    "depends_on": "depends on, depends, depend on, depends upon, dependent on, dependencies, dependency, deps, dep, "
    "task dependencies, blocked by, blockers, prerequisites, prerequisite, prereqs, prereq, predecessors, "
    "predecessor, requires, needs, after, waits for, 依赖于, 依赖, 依赖任务, 依赖项, 依赖关系, 依賴, 前置, 前置任务, "
    "前置依赖, 前置条件, 依存, 依存関係, 依存タスク, 前提, 前提タスク, 의존, 의존성, 선행, 선행 작업, depende de, "
    "depende, dependencias, dependências, dépend de, dépendances, abhängig von, abhängigkeiten, dipende da, "
    "dipendenze, зависит от, зависимости",
    "blocks": "blocks, unblocks, required by, 阻塞, ブロック",
    "status": "status, state, progress, done, complete, completed, passes, ✓, ✔, ✅, 状态, 狀態, 状態, 进度, "
    "ステータス, 進捗, 상태, estado, statut, état, stato, статус",
    "agent": "agent, agents, assigned to, assigned, assigned agent, assignee, owner, role, persona, subagent, who, "
    "responsible, 负责人, 角色, 担当, 担当者, 담당, 담당자, responsable, responsável, zuständig, исполнитель",
    "size": "size, effort, complexity, estimate, est, scope, estimated scope, estimated size, estimated effort, 规模, "
    "工作量, 复杂度, 規模, tamaño, taille, größe, aufwand",
    "priority": "priority, prio, pri, 优先级, 優先度, 우선순위, prioridad, prioridade, priorité, priorität, приоритет",
    "criteria": "criteria, acceptance criteria, acceptance, accept, ac, success criteria, exit criteria, "
    "done criteria, completion criteria, definition of done, dod, done when, test strategy, test, validation, "
    "validates, requirements, 验收, 验收标准, 完成标准, 驗收, 完了条件, 受け入れ基準, 완료 조건, criterios, critères, "
    "kriterien, критерии",
    "files": "files, file, file(s), paths, path, files likely touched, files touched, files to modify, "
    "files to create, files to change, files changed, affected files, target files, output files, key files, 文件, "
    "涉及文件, ファイル, 対象ファイル, 파일, archivos, arquivos, fichiers, dateien, файлы",
    "executor": "executor",
    "model": "model",
    "run": "run, run command",
    "verify": "verify, verification, verify command, verify with, 验证, 検証",
    "red": "red, may be red",
    "timeout": "timeout, timeout seconds, time limit",
    "phase": "phase, phases, tier, wave, milestone, chunk, stage, sprint, epic, part, week, day, iteration, batch, "
    "priority, task group, group, 阶段, 階段, 里程碑, フェーズ, 단계, fase, etapa, étape, этап, фаза",
}

# What a heading, a value or a sentence may say.
_PHRASES = {
    "track": "track, lane, stream, workstream, 轨道, トラック",
    "step": "step, story, ticket, issue, 步骤, ステップ, paso, schritt, шаг",
    "summary": "summary, overview, executive summary, project summary, project overview, goal, description, 概述, "
    "概要, 简介, 개요, resumen, résumé, übersicht, zusammenfassung",
    "tech_stack": "tech stack, technology stack, technical stack, stack, technologies, 技术栈, 技術スタック, 기술 스택",
    "task_list": "tasks, task list, task table, task breakdown, implementation tasks, deliverables, checklist, todo, "
    "to do, steps, items, work items, 任务, 任务列表, 任务表, 任务清单, タスク, タスク一覧",
    "work": "implementation, task, tasks, todo, todos, to do, backlog, steps, plan, roadmap, progress, milestones, "
    "phases, changes, work, build order, development order, execution, remaining, 任务, 步骤, 实施, 实现, 计划, 待办, "
    "タスク, 手順, 実装, 작업, 구현, tareas, pasos, tarefas, tâches, étapes, aufgaben, schritte, задачи, шаги, план",
    "to_do": "todo, todos, to do, tasks, task list, backlog, roadmap, 待办, 任务, タスク, 할 일",
    "unit": "feature, fix, change, improvement, bug, item, pr, commit, slice, 功能",
    "background": "context, background, introduction, intro, goals, objective, objectives, purpose, problem, vision, "
    "architecture, design, current state, constraints, conventions, principles, references, resources, contributing, "
    "license, table of contents, deliverables, 背景, 目标, 架构",
    "rules": "goals, rules, constraints, conventions, principles, guidelines, guidance, 目标, 约束, 规范, 制約, 規約",
    "aside": "risk, risks, decision, decisions, legend, coverage, traceability, question, questions, summary, "
    "requirements, assumptions, changelog, change log, change history, revision history, version history, work log, "
    "execution log, validation checklist, checkpoint, notes, progress, test cases, test matrix, 风险, 决策, 决议, "
    "图例, リスク, 凡例",
    "checks": "criteria, definition of done, done when, success metrics, checkpoint, validation and acceptance, "
    "verification checklist, validation checklist, testing checklist, test checklist, qa checklist, review checklist, "
    "acceptance checklist, verification steps, verification plan, manual verification, automated verification, "
    "final verification, 验收, 成功标准, 完成标准, 完了条件, 受け入れ, 완료 조건, 성공 기준, criterios, critérios, "
    "critères, kriterien, критерии",
    "later": "future, later, ideas, someday, nice to have, nice to haves, stretch, wishlist, icebox, post mvp, "
    "out of scope, non goals, not planned, open questions, 未来, 将来, 今後, 향후, futuro, futuras, futures, zukunft, "
    "будущее, идеи",
    "ahead": "next, up next, what's next, upcoming, planned, remaining, pending, outstanding, in progress, todo, "
    "to do, backlog, bugs, open bugs, open items, 待办, 下一步, 进行中",
    "recap": "next steps, checklist, test, tests, testing, verification, validation, metrics, goal, goals, "
    "constraints, findings, prerequisites, 下一步, 测试, テスト",
    "legend": "legend, status key, 图例, 凡例",
    "done": "done, complete, completed, finished, closed, merged, shipped, implemented, resolved, fixed, verified, "
    "passed, landed, delivered, released, yes, y, true, x, white_check_mark, heavy_check_mark, 已实现, 已验收, "
    "已合并, 已交付, 完成, 已完成, 完了, 済, 済み, 実装済, 確認済, 완료, hecho, "
    "completado, completada, terminado, concluído, concluída, feito, terminé, fait, erledigt, fertig, abgeschlossen, "
    "fatto, готово, выполнено, ✅, ✔, ✓, ☑, 🟢, 🟩",
    "cancelled": "cancelled, canceled, skipped, skip, dropped, removed, obsolete, superseded, abandoned, wontfix, "
    "won't fix, won't do, out of scope, not needed, not planned, 取消, 已取消, "
    "中止, キャンセル, 취소, cancelado, annulé, abgebrochen, отменено",
    "open": "todo, to do, pending, open, not started, not done, not complete, not completed, not, no, false, ready, "
    "planned, backlog, new, wip, in progress, doing, started, active, partial, partially, review, in review, blocked, "
    "waiting, defer, deferred, on hold, 未完成, 未开始, 待办, 待开始, 进行中, 部分, 未完了, 未着手, 進行中, 作業中, "
    "대기, 진행, pendiente, pendente, à faire, offen, ⬜, ☐, 🔲, ⏳, 🔴, 🟡, 🔄, 🚧, ❌, ⚪",
    "none": "none, nothing, no, n/a, na, nil, null, tbd, unassigned, independent, "
    "无, 無, 无依赖, なし, 無し, 없음, ninguna, "
    "ninguno, nenhuma, nenhum, aucune, aucun, keine, geen, nessuna, нет",
    "all_previous": "all previous, all prior, all preceding, all earlier, all above, all of the above, all the above, "
    "all other, all others, all tasks, all phases, previous phases, previous tasks, everything, all, 全部, 所有, "
    "以上全部, すべて, 全て, todas, todos, toutes, alle",
    "tests": "test, tests, specs, 测试, 測試, テスト, 테스트, prueba, pruebas, teste, testes, тест, тесты",
    "tests_first": "tests first, test first, 可失败测试, 失败的测试, 测试先行, 先写测试, テストファースト, "
    "失敗するテスト, 실패하는 테스트, pruebas primero, testes primeiro, tests d'abord, tests zuerst, сначала тесты",
    "implement": "implement, fix, 实现, 修复, 実装, 구현, implementar, implémenter, implementiere, реализовать",
    "implementation": "implementation, core implementation, 实现, 実装, 구현, implementación, implementação, "
    "implémentation, implementierung, реализация",
    "previous": "previous, prior, above, 上一步, 前一个",
    "unrelated": "parallel, concurrently, alongside, independent, blocks, before, not, except, 并行, 並行, 並列, 병렬",
}

Extension = Mapping[Any, Sequence[str]]
"""Further words, by meaning. The config's model checks the keys."""

# The letters of scripts that put spaces between words: Latin, Greek and Cyrillic.
# A Chinese or Japanese word may touch its neighbours.
LETTERS = "A-Za-zÀ-ÖØ-öø-ɏͰ-ԯ"


@lru_cache(maxsize=4096)
def fold(label: str) -> str:
    """Reduce a label to what counts, so that `Depends On`, `depends-on` and `dependsOn` are one."""
    text = unicodedata.normalize("NFKC", label).casefold()
    return re.sub(r"[\W_]+", "", text) or text.strip("*_` \ufe0f")


class Words:
    """The built-in words, with the user's own ahead of them."""

    def __init__(self, extension: Extension | None = None) -> None:
        own = {meaning: [word for word in words if word.strip()] for meaning, words in (extension or {}).items()}
        built_in = {meaning: words.split(", ") for meaning, words in (_LABELS | _PHRASES).items()}
        self._lists = {meaning: [*own.get(meaning, []), *words] for meaning, words in built_in.items()}
        self._labels: dict[str, str] = {}
        for source in (own, built_in):
            for meaning in _LABELS:
                for word in source.get(meaning, []):
                    self._labels.setdefault(fold(word), meaning)
        self._folded = {meaning: set(map(fold, words)) for meaning, words in self._lists.items()}
        self._patterns: dict[tuple[str, ...], re.Pattern[str]] = {}
        self.label = lru_cache(1000)(self._label)  # Every task of a plan has the same few labels.

    def _label(self, text: str) -> str | None:
        """What a column or a field of this name holds. `Status (Jan)` and `状态/Status` are both a status."""
        names = [text, *re.split(r"[(（/]", text)[:2]] if len(text) < 80 else []
        return next((self._labels[fold(name)] for name in names if fold(name) in self._labels), None) or next(
            filter(None, map(self._label_of_tasks, names)), None
        )

    def _label_of_tasks(self, name: str) -> str | None:
        """`Depends on task IDs` and `Task state` say no more than `Depends on` and `State`."""
        meaning = self._labels.get(fold(re.sub(r"(?i)^task[ _]|(?:[ _](?:tasks?|ids?))+\s*$", "", name)))
        return meaning if meaning in ("depends_on", "blocks", "status") else None

    def says(self, meaning: str, text: str) -> bool:
        """Whether the whole text is one of the words for `meaning`."""
        return len(text) < 80 and fold(text) in self._folded[meaning]

    def rank(self, meaning: str, text: str) -> int:
        """Where a word stands in its list. Of two columns with one meaning, the earlier word is the surer."""
        words = [fold(word) for word in self._lists[meaning]]
        return words.index(fold(text)) if fold(text) in words else len(words)

    def any_of(self, *meanings: str) -> str:
        """A regular expression for the words as whole words, longest first. A digit may follow, as in `Phase1`."""
        words = sorted({word for meaning in meanings for word in self._lists[meaning]}, key=lambda w: (-len(w), w))
        spaced = [word for word in words if re.match(f"[0-9{LETTERS}]", word[-1])]
        choice = "|".join(r"[ \xa0\u2007\u202f\u3000_-]?".join(map(re.escape, word.split())) for word in spaced)
        others = "".join(f"{re.escape(word)}|" for word in words if word not in spaced)
        return rf"(?:(?i:{others}(?!))|(?<![0-9{LETTERS}])(?i:{choice})(?![{LETTERS}]))"

    def pattern(self, *meanings: str) -> re.Pattern[str]:
        if meanings not in self._patterns:
            self._patterns[meanings] = re.compile(self.any_of(*meanings))
        return self._patterns[meanings]
