"""Reading what headless agents print, mostly JSON Lines: into a reply, and into a log that a person can follow."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from swamr.agents.failures import LONGEST_RESET, classify
from swamr.agents.job import Failure
from swamr.outcome import total

Event = dict[str, Any]

SUMMARY_LIMIT = 4000
OUTPUT_LIMIT = 2000
RECONNECTS = 8

_CLAUDE_TOKENS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_CLAUDE_MODEL_TOKENS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
_CURSOR_TOKENS = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")
_AIDER_TOKENS = re.compile(r"([\d.]+)(k?) (?:sent|received)")
_AIDER_COST = re.compile(r"(?:Tokens: .* )?Cost: \$[\d.]+ message, \$([\d.]+) session\.")


class GaveUp(Exception):
    """The program would wait for its provider for ever. The transcript has the failure."""


@dataclass
class Transcript:
    """What a program has said so far."""

    dialect: str
    session: str | None = None
    summary: str = ""
    tokens: int | None = None
    cost_usd: float | None = None
    failure: Failure | None = None
    finished: bool = False
    """Its last event came. A program that exits without one was cut short, whatever its exit code."""
    resets_at: datetime | None = None
    reconnects: int = 0
    messages: set[str] = field(default_factory=set)
    """The ids of those whose tokens are counted."""
    turn_tokens: int = 0
    """The tokens of the turns that have ended."""
    session_tokens: int | None = None
    """The whole session's, with its subagents' and those of earlier attempts, where a program gives that as well."""
    refused_files: list[str] = field(default_factory=list)
    """The files that the program's own rules kept its tools from writing."""
    writing: dict[str, str] = field(default_factory=dict)

    def read(self, line: str) -> str:
        """Take in a line, and return what to log for it. Formats change, so any other line is logged as it is."""
        try:
            if self.dialect == "aider":
                return _aider(self, line)
            return _READERS[self.dialect](self, json.loads(line))
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError, OverflowError):
            return line + "\n"

    def count(self, usage: Event | None, *keys: str) -> None:
        if usage:
            self.tokens = (self.tokens or 0) + _sum(usage, keys)

    def say(self, text: str) -> str:
        self.summary = text[-SUMMARY_LIMIT:]
        return text + "\n"

    def fail(self, message: str, status: object = None) -> str:
        self.failure = classify(message, status)
        return f"error: {message}\n"


def _sum(usage: Event, keys: tuple[str, ...]) -> int:
    return sum(int(usage.get(key) or 0) for key in keys)


def tool_line(name: str, arguments: object = None) -> str:
    """One line for a call of a tool: its name, and the command or the file that it is about."""
    if isinstance(arguments, dict):
        main = (arguments.get(key) for key in ("command", "file_path", "filePath", "path", "pattern", "url"))
        arguments = next(filter(None, main), json.dumps(arguments, ensure_ascii=False) if arguments else "")
    return f"> {name} {str(arguments or '')[:OUTPUT_LIMIT]}".rstrip() + "\n"


def output_lines(output: object) -> str:
    """The end of a tool's output, indented."""
    if isinstance(output, list):
        output = "\n".join(str(part.get("text", "")) for part in output if isinstance(part, dict))
    return "".join(f"  {line}\n" for line in str(output or "")[-OUTPUT_LIMIT:].splitlines())


def _claude(transcript: Transcript, event: Event) -> str:
    if event["type"] in ("assistant", "user", "result"):
        # Not from the first event: a session in which nothing was said cannot be resumed.
        transcript.session = event.get("session_id") or transcript.session
        _claude_usage_so_far(transcript, event.get("message") or {})
    match event:
        case {"type": "assistant" | "user", "message": {"content": list(blocks)}}:
            return "".join(_claude_block(block, event["type"]) for block in blocks)
        case {"type": "system", "subtype": "api_retry"}:
            return f"retrying after {event.get('error_status') or ''} {event.get('error')}\n"
        case {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": int(seconds)}}:
            now = datetime.now(UTC)
            transcript.resets_at = min(datetime.fromtimestamp(seconds, UTC), now + LONGEST_RESET)
        case {"type": "result"}:
            return _claude_result(transcript, event)
    return ""


def _claude_usage_so_far(transcript: Transcript, message: Event) -> None:
    """An attempt that is stopped gets no `result`, and its tokens still count. Each block repeats its message's."""
    if message.get("usage") and message.get("id") not in transcript.messages:
        transcript.messages.add(message.get("id", ""))
        transcript.count(message["usage"], *_CLAUDE_TOKENS)


def _claude_block(block: Event, speaker: str) -> str:
    match block:
        case {"type": "text", "text": str(text)} if speaker == "assistant":
            return text + "\n"
        case {"type": "tool_use", "name": name}:
            return tool_line(name, block.get("input"))
        case {"type": "tool_result"}:
            return output_lines(block.get("content"))
    return ""


def _claude_result(transcript: Transcript, event: Event) -> str:
    transcript.finished = True
    if event.get("usage"):
        # `usage` covers one turn, and leaves out subagents.
        transcript.turn_tokens += _sum(event["usage"], (*_CLAUDE_TOKENS, *_CURSOR_TOKENS))
        transcript.tokens = transcript.turn_tokens
    if models := event.get("modelUsage"):
        transcript.session_tokens = sum(_sum(usage, _CLAUDE_MODEL_TOKENS) for usage in models.values())
    if (cost := event.get("total_cost_usd")) is not None:
        transcript.cost_usd = float(cost)
    # `subtype` says "success" after an API error too.
    if event.get("is_error"):
        message = event.get("result") or "; ".join(event.get("errors") or []) or str(event.get("subtype"))
        return transcript.fail(message, event.get("api_error_status"))
    transcript.failure = None
    transcript.say(event.get("result") or "")
    return "".join(f"permission denied: {denial['tool_name']}\n" for denial in event.get("permission_denials") or [])


def _cursor(transcript: Transcript, event: Event) -> str:
    """Its events are Claude Code's, but for the calls of tools."""
    if event["type"] != "tool_call":
        return _claude(transcript, event)
    kind, call = next(iter(event["tool_call"].items()))
    if event["subtype"] == "started":
        return tool_line(call.get("name") or kind.removesuffix("ToolCall"), call.get("args") or call.get("arguments"))
    outcome, result = next(iter(call["result"].items()))
    if outcome == "success":
        return output_lines(result.get("stdout"))
    return output_lines(f"{outcome}: {json.dumps(result, ensure_ascii=False)}")


def _codex(transcript: Transcript, event: Event) -> str:
    transcript.reconnects = transcript.reconnects + 1 if event["type"] == "error" else 0
    match event:
        case {"type": "thread.started", "thread_id": str(thread)}:
            transcript.session = thread
        case {"type": "item.started", "item": {"type": "command_execution", "command": command}}:
            return tool_line("shell", command)
        case {"type": "item.completed", "item": dict(item)}:
            return _codex_item(transcript, item)
        case {"type": "turn.completed"}:
            transcript.finished = True
            transcript.count(event.get("usage"), "input_tokens", "output_tokens")
        case {"type": "turn.failed", "error": {"message": str(message)}}:
            transcript.finished = True
            return transcript.fail(message)
        case {"type": "error", "message": str(message)}:
            if transcript.reconnects >= RECONNECTS or "waiting for network" in message.lower():
                transcript.failure = Failure(category="runtime_error", fault="provider", message=message)
                raise GaveUp
            return message + "\n"
    return ""


def _codex_item(transcript: Transcript, item: Event) -> str:
    match item["type"]:
        case "agent_message":
            return transcript.say(item["text"])
        case "command_execution":
            return output_lines(item.get("aggregated_output"))
        case "file_change":
            return "".join(tool_line(change["kind"], change["path"]) for change in item["changes"])
        case "mcp_tool_call":
            return tool_line(item["tool"], item.get("arguments"))
        case "error":
            return f"warning: {item['message']}\n"
    return ""


def _gemini(transcript: Transcript, event: Event) -> str:
    match event:
        case {"type": "init", "session_id": str(session)}:
            transcript.session = session
        case {"type": "message", "role": "assistant", "content": str(piece)}:
            transcript.say(transcript.summary + piece)
            return piece
        case {"type": "tool_use", "tool_name": name}:
            if name in ("write_file", "replace"):
                transcript.writing[event.get("tool_id", "")] = (event.get("parameters") or {}).get("file_path", "")
            gap, transcript.summary = "\n" if transcript.summary else "", ""
            return gap + tool_line(name, event.get("parameters"))
        case {"type": "tool_result"}:
            path, error = transcript.writing.pop(event.get("tool_id", ""), None), event.get("error") or {}
            if path and "build configuration" in error.get("message", ""):
                transcript.refused_files.append(path)
            return output_lines(event.get("output") or error.get("message"))
        case {"type": "error", "message": message}:
            return f"warning: {message}\n"
        case {"type": "result"}:
            transcript.finished = True
            transcript.count(event.get("stats"), "input_tokens", "output_tokens")
            if event["status"] != "success":
                return transcript.fail((event.get("error") or {}).get("message") or "it reported an error")
            return "\n"
    return ""


def _opencode(transcript: Transcript, event: Event) -> str:
    transcript.session = event.get("sessionID") or transcript.session
    match event:
        case {"type": "text", "part": {"text": str(text)}}:
            return transcript.say(text)
        case {"type": "tool_use", "part": {"tool": name, "state": dict(state)}}:
            return tool_line(name, state.get("input")) + output_lines(state.get("output") or state.get("error"))
        case {"type": "step_finish", "part": dict(part)}:
            # After a refused call it may exit 0 in mid-task, with the reason `tool-calls`.
            transcript.finished = part.get("reason") == "stop"
            transcript.count(part["tokens"], "input", "output", "reasoning")
            transcript.count(part["tokens"].get("cache"), "read", "write")
            # It reports 0 for a model whose price it does not know.
            if part.get("cost"):
                transcript.cost_usd = total([transcript.cost_usd, float(part["cost"])])
        case {"type": "error", "error": dict(error)}:
            transcript.finished = True
            data = error.get("data") or {}
            return transcript.fail(f"{error.get('name')}: {data.get('message', '')}", data.get("statusCode"))
    return ""


def _aider(transcript: Transcript, line: str) -> str:
    """It prints plain text, and exits 0 after an error of its provider. Each answer ends with a line of its tokens."""
    if cost := _AIDER_COST.fullmatch(line.strip()):
        transcript.cost_usd = float(cost[1])
    if line.startswith("Tokens: ") and (counts := _AIDER_TOKENS.findall(line)):
        tokens = sum(round(float(number) * (1000 if unit else 1)) for number, unit in counts)
        transcript.tokens, transcript.finished, transcript.failure = (transcript.tokens or 0) + tokens, True, None
    elif re.match(r"litellm\.\w+(Error|Timeout)?: ", line):
        transcript.failure = classify(line)
    elif line.startswith("No LLM model was specified and no API keys"):
        # It would open a browser, and wait for someone to log in.
        transcript.failure = classify(line, 401)
        raise GaveUp
    elif line.strip() and not cost:
        transcript.say(f"{transcript.summary}{line}\n")
    return line + "\n"


_READERS: dict[str, Callable[[Transcript, Event], str]] = {
    "claude": _claude,
    "cursor": _cursor,
    "codex": _codex,
    "gemini": _gemini,
    "opencode": _opencode,
}
