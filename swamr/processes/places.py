"""Where programs usually keep their caches and their keys."""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from string import Template

# The variables that move a place, each with the value that it has when it is not set.
_DEFAULTS = {
    "XDG_CACHE_HOME": "~/.cache",
    "XDG_CONFIG_HOME": "~/.config",
    "XDG_DATA_HOME": "~/.local/share",
    "XDG_STATE_HOME": "~/.local/state",
    "XDG_RUNTIME_DIR": f"/run/user/{os.getuid()}",
    "CARGO_HOME": "~/.cargo",
    "GRADLE_USER_HOME": "~/.gradle",
    "CLAUDE_CONFIG_DIR": "~/.claude",
    "CODEX_HOME": "~/.codex",
}

# By the program that shows them to be needed. No folder of programs on the user's PATH is among them.
_CACHES = {
    "python3": "$XDG_CACHE_HOME/pip $XDG_CACHE_HOME/uv $XDG_CACHE_HOME/pypoetry $PIP_CACHE_DIR $UV_CACHE_DIR",
    "node": "~/.npm $XDG_CACHE_HOME/node $XDG_CACHE_HOME/node-gyp $npm_config_cache $NPM_CONFIG_CACHE",
    "pnpm": "$XDG_CACHE_HOME/pnpm $XDG_DATA_HOME/pnpm/store",
    "yarn": "$XDG_CACHE_HOME/yarn ~/.yarn/berry $YARN_CACHE_FOLDER",
    "bun": "~/.bun/install/cache",
    "deno": "$XDG_CACHE_HOME/deno",
    "cargo": "$CARGO_HOME/registry $CARGO_HOME/git",
    "go": "$XDG_CACHE_HOME/go-build ~/go/pkg $GOCACHE $GOMODCACHE",
    "java": "~/.m2/repository ~/.m2/wrapper $GRADLE_USER_HOME/caches $GRADLE_USER_HOME/wrapper "
    "$GRADLE_USER_HOME/daemon $GRADLE_USER_HOME/native $GRADLE_USER_HOME/.tmp",
    "bundle": "~/.bundle/cache",
    "composer": "$XDG_CACHE_HOME/composer",
    "mix": "~/.hex/packages",
    "dotnet": "~/.nuget/packages",
    "pre-commit": "$XDG_CACHE_HOME/pre-commit $PRE_COMMIT_HOME",
    "pdm": "$XDG_CACHE_HOME/pdm",
    "hatch": "$XDG_CACHE_HOME/hatch",
    "golangci-lint": "$XDG_CACHE_HOME/golangci-lint",
    "playwright": "$XDG_CACHE_HOME/ms-playwright",
    "puppeteer": "$XDG_CACHE_HOME/puppeteer",
    "cypress": "$XDG_CACHE_HOME/Cypress",
    "ccache": "$XDG_CACHE_HOME/ccache",
    "sandbox-exec": "~/Library/Caches ~/Library/pnpm/store",
}

KEYS = (
    *("~/.ssh", "~/.gnupg", "~/.password-store", "$XDG_DATA_HOME/keyrings", "$SSH_AUTH_SOCK"),
    *("~/.aws", "~/.azure", "$XDG_CONFIG_HOME/gcloud", "~/.kube", "~/.docker", "~/.oci", "$XDG_CONFIG_HOME/doctl"),
    *("$AWS_SHARED_CREDENTIALS_FILE", "$AWS_WEB_IDENTITY_TOKEN_FILE", "$GOOGLE_APPLICATION_CREDENTIALS", "$KUBECONFIG"),
    *("~/.vault-token", "~/.terraform.d/credentials.tfrc.json", "$XDG_CONFIG_HOME/temporalio"),
    *("~/.git-credentials", "$XDG_CONFIG_HOME/git/credentials", "~/.git-credential-cache", "$XDG_CACHE_HOME/git"),
    *("~/.netrc", "$XDG_CONFIG_HOME/gh", "$XDG_CONFIG_HOME/hub", "$XDG_CONFIG_HOME/glab-cli", "$XDG_CONFIG_HOME/tea"),
    *("~/.pypirc", "~/.pgpass", "~/.gem/credentials", "$CARGO_HOME/credentials", "$CARGO_HOME/credentials.toml"),
    "$XDG_STATE_HOME/swamr/keys",
    # A read-only socket still answers, and these hand out keys or start programs outside the sandbox.
    *(f"$XDG_RUNTIME_DIR/{name}" for name in ("bus", "systemd", "gnupg", "keyring", "gcr", "docker.sock", "podman")),
    *("/run/docker.sock", "/run/containerd", "/run/podman", "/run/dbus", "/run/systemd/private"),
)

KEY_VARIABLES = (
    *("SWAMR_*TOKEN", "SWAMR_KEY", "SWAMR_DB", "TEMPORAL_API_KEY", "TEMPORAL_TLS_*"),
    *("SSH_AUTH_SOCK", "SSH_ASKPASS", "GIT_ASKPASS", "VSCODE_GIT_*", "DBUS_SESSION_BUS_ADDRESS"),
    *("GH_*TOKEN", "GITHUB_*TOKEN", "GITLAB_*TOKEN", "GITEA_*TOKEN", "FORGEJO_*TOKEN"),
    *("CI_JOB_TOKEN", "ACTIONS_*TOKEN"),
    *("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_S*_TOKEN", "AWS_CONTAINER_*", "AWS_*_FILE"),
    *("AZURE_CLIENT_*", "AZURE_STORAGE_*", "ARM_CLIENT_*", "ARM_ACCESS_KEY", "KUBECONFIG", "VAULT_TOKEN"),
    *("GOOGLE_*CREDENTIALS", "GOOGLE_OAUTH_ACCESS_TOKEN", "CLOUDSDK_AUTH_*", "CLOUDFLARE_API_*", "DIGITALOCEAN_*TOKEN"),
)


def expand(places: Iterable[str], env: Mapping[str, str]) -> Iterator[Path]:
    """Fill in `~` and variables. A place is left out if its variable has no value."""
    values = _DEFAULTS | {name: value for name, value in env.items() if value}
    for place in places:
        path = Template(place).safe_substitute(values)
        if path.startswith("~/"):
            yield Path(env.get("HOME") or Path.home(), path[2:])
        elif path.startswith("/"):
            yield Path(path)


def caches(env: Mapping[str, str]) -> Iterator[Path]:
    """Those that exist, and those that an installed program would make."""
    for program, places in _CACHES.items():
        installed = shutil.which(program, path=env.get("PATH"))
        yield from (path for path in expand(places.split(), env) if installed or os.path.isdir(path))  # noqa: PTH112
