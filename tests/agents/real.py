"""The real agents that tests/install/agents.sh installs, pointed at a stand-in model on loopback.

from tests.agents.real import real  # the fixture

def test_it(real):
    stub = real.agent("codex")
    real.project.swamr("run", "--executor", "codex", env=real.env)
"""

import json
import os
import shutil
import tempfile
import threading
from pathlib import Path

import pytest

from tests.model_stub import Stub
from tests.support import TOOLS, Project, require

BIN = TOOLS / "agents" / "node_modules" / ".bin"
AGENTS = ("claude-code", "codex", "gemini", "opencode")
# With no model named, Gemini CLI first asks which one to use, and the stub cannot say.
GEMINI_MODEL = "gemini-2.5-pro"


class RealAgents:
    """A scratch HOME and project, and `env`: the whole environment for the agents that `agent` has set up."""

    def __init__(self, folder):
        self.home = folder / "home"
        self.project = Project(folder / "project")
        self.env = {"HOME": str(self.home), "PATH": f"{BIN}{os.pathsep}{Project.PATH}"}
        self._stubs = []
        self._write(".gitconfig", "[user]\nname = Test\nemail = test@example.invalid\n")

    def agent(self, name):
        """Give a preset's program a model of its own. Set the stub's `fail` to a status to make it answer with that."""
        stub = Stub(log=self.home / f"{name}-requests.jsonl")
        threading.Thread(target=stub.serve_forever, daemon=True).start()
        self._stubs.append(stub)
        getattr(self, f"_{name.replace('-', '_')}")(f"http://127.0.0.1:{stub.server_port}")
        return stub

    def close(self):
        self.project.end_processes()
        for stub in self._stubs:
            stub.shutdown()
            stub.server_close()

    def _write(self, name, content):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))

    def _claude_code(self, url):
        self.env |= {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "test"}
        self.env |= {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "DISABLE_AUTOUPDATER": "1"}

    def _codex(self, url):
        self.env["STUB_API_KEY"] = "test"
        self._write(
            ".codex/config.toml",
            'model_provider = "stub"\nmodel = "stub-model"\ncheck_for_update_on_startup = false\n'
            "[analytics]\nenabled = false\n[feedback]\nenabled = false\n"
            f'[model_providers.stub]\nname = "stub"\nbase_url = "{url}/v1"\n'
            'wire_api = "responses"\nenv_key = "STUB_API_KEY"\n',
        )

    def _gemini(self, url):
        self.env |= {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "test", "GEMINI_MODEL": GEMINI_MODEL}
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False, "maxAttempts": 1},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
        }
        self._write(".gemini/settings.json", settings)

    def _aider(self, url):
        require((TOOLS / "aider" / "installed").exists(), "aider is not in .tools/aider")
        self.env["PATH"] += f"{os.pathsep}{TOOLS / 'aider' / 'bin'}"
        self.env |= {"OPENAI_API_BASE": f"{url}/v1", "OPENAI_API_KEY": "test", "AIDER_MODEL": "openai/stub-model"}
        # With these two it has the models' prices, which it would otherwise download.
        self.env["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
        prices = {"input_cost_per_token": 1e-5, "output_cost_per_token": 1e-5, "max_input_tokens": 100_000}
        self._write(".aider/caches/model_prices_and_context_window.json", {"openai/stub-model": prices})

    def _opencode(self, url):
        self.env |= {"OPENCODE_DISABLE_AUTOUPDATE": "1", "OPENCODE_DISABLE_MODELS_FETCH": "1"}
        options = {"baseURL": f"{url}/v1", "apiKey": "test"}
        provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"m": {}, "other": {}}}
        settings = {"autoupdate": False, "share": "disabled", "model": "stub/m", "enabled_providers": ["stub"]}
        self._write(".config/opencode/opencode.json", {**settings, "provider": {"stub": provider}})


def requests(stub):
    """The bodies of the requests that a stub has been sent."""
    lines = stub.log.read_text().splitlines() if stub.log.exists() else []
    return [entry["body"] for entry in map(json.loads, lines) if entry["method"] == "POST"]


@pytest.fixture
def real():
    require((TOOLS / "agents" / "installed").exists(), "the real coding agents are not in .tools/agents")
    # Not under /tmp, where the checkout too may lie: Codex makes no helper programs there, and its sandbox would leave
    # the folder writable.
    folder = Path(tempfile.mkdtemp(prefix="swamr-agents-", dir="/var/tmp"))
    agents = RealAgents(folder)
    yield agents
    agents.close()
    shutil.rmtree(folder, ignore_errors=True)
