"""Our side of an ACP conversation: the agent's updates go to the log, and its requests are answered by policy."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from acp import schema

from swamr.agents.presets import Level
from swamr.agents.streams import SUMMARY_LIMIT, output_lines, tool_line
from swamr.processes import Log


class Policy:
    """`folders` are where files may change; the first is the worktree."""

    def __init__(self, level: Level, folders: Sequence[Path], sandboxed: bool) -> None:
        self._level = level
        self._folders = [folder.resolve() for folder in folders]
        self._sandboxed = sandboxed

    def allows(self, call: schema.ToolCallUpdate) -> bool:
        if self._level == "trust" or call.kind in ("read", "search", "think"):
            return True
        if call.kind in ("edit", "delete", "move"):
            paths = [place.path for place in call.locations or []]
            paths += [part.path for part in call.content or [] if isinstance(part, schema.FileEditToolCallContent)]
            return bool(paths) and all(map(self._inside, paths))
        if call.kind == "switch_mode" or (call.kind == "execute" and self._sandboxed):
            return False
        # Claude Code's sandbox asks before it lets a command reach a host. Headless, that is refused too.
        if call.kind == "other" and isinstance(call.raw_input, dict) and call.raw_input.get("host", "") == call.title:
            return False
        return self._level != "edit"

    def _inside(self, path: str) -> bool:
        return any((self._folders[0] / path).resolve().is_relative_to(folder) for folder in self._folders)


class Client:
    """The SDK calls these methods by name. No file-system or terminal methods are offered: agents use their own."""

    def __init__(self, log: Log, policy: Policy) -> None:
        self.heard = time.monotonic()
        self.listening = False
        """False while an old session is replayed."""
        self.stopping = False
        self.text = ""
        self.cost_usd: float | None = None
        self.on_cost: Callable[[float], None] = lambda total: None
        self.broken = False
        """Codex ends its turn as usual after an API error, and says so only in this way."""
        self.refused: str | None = None
        self._log = log
        self._policy = policy
        self._calls: dict[str, dict[str, Any]] = {}
        self._mid_line = False

    def write(self, text: str) -> None:
        """Log whole lines, after whatever part of a line the agent has streamed."""
        if text:
            self._log.write("\n" * self._mid_line + text)
            self._mid_line = False

    async def session_update(self, session_id: str, update: Any, **_: Any) -> None:
        if not self.listening:
            return
        match update.model_dump(by_alias=True, exclude_none=True):
            case {"sessionUpdate": "agent_message_chunk", "content": {"text": str(piece)}}:
                self.text = (self.text + piece)[-SUMMARY_LIMIT:]
                self._log.write(piece)
                self._mid_line = not piece.endswith("\n")
            case {"sessionUpdate": "tool_call" | "tool_call_update"} as call:
                self._tool_call(call)
            case {"sessionUpdate": "plan", "entries": list(entries)}:
                self.write("".join(f"plan: [{entry['status']}] {entry['content']}\n" for entry in entries))
            case {"sessionUpdate": "usage_update", "cost": {"amount": amount, "currency": "USD"}}:
                self.cost_usd = float(amount) or None
                if self.cost_usd:
                    self.on_cost(self.cost_usd)
            case {"_meta": {"codex": {"threadStatus": {"type": "systemError"}}}}:
                self.broken = True

    def _tool_call(self, update: dict[str, Any]) -> None:
        """An update carries only what has changed, or repeats what has not."""
        self.text = ""
        before = self._calls.pop(update["toolCallId"], {})
        call = before | update
        if call.get("title") != before.get("title"):
            self.write(tool_line(call.get("kind", "tool"), call["title"]))
        if call.get("status") in ("completed", "failed"):
            self.write(output_lines([part["content"] for part in call.get("content", []) if "content" in part]))
        else:
            self._calls[update["toolCallId"]] = call

    async def request_permission(
        self, session_id: str, tool_call: schema.ToolCallUpdate, options: list[schema.PermissionOption], **_: Any
    ) -> schema.RequestPermissionResponse:
        """Options are chosen by kind, as their ids and order differ. Never `always`, which outlives the task."""
        asked = tool_call.model_dump(by_alias=True, exclude_none=True)
        call = schema.ToolCallUpdate.model_validate(self._calls.get(tool_call.tool_call_id, {}) | asked)
        wanted = "allow_once" if self._policy.allows(call) else "reject_once"
        chosen = None if self.stopping else next((option for option in options if option.kind == wanted), None)
        title = call.title or call.kind or "a tool"
        if chosen and wanted == "allow_once":
            self.write(f"permission granted: {title}\n")
        else:
            self.write(f"permission denied: {title}\n")
            self.refused = title
        if not chosen:
            return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))
        selected = schema.AllowedOutcome(outcome="selected", option_id=chosen.option_id)
        return schema.RequestPermissionResponse(outcome=selected)
