"""Which forge and repository a project's remote stands for, and the token for it. No request is made."""

import os
import re
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import urlsplit

from swamr.config.forge import ForgeConfig
from swamr.errors import SwamrError, did_you_mean
from swamr.processes import FORGE_TOKEN
from swamr.workspace.repository import Repository

Kind = Literal["github", "gitea"]

_KNOWN: dict[str, Kind] = {"github.com": "github", "gitea.com": "gitea", "codeberg.org": "gitea"}
_SCP = re.compile(r"(?:[^@/]+@)?([^:/]+):(?!//)(.*)")
# A web address may have a token as its user. The `git@` of `ssh://git@host` is no secret, and a review may be about it.
_CREDENTIALS = re.compile(r"(?:(?<=http://)|(?<=https://)|(?<=://)(?=[^/@\s]*:))[^/@\s]+@", re.IGNORECASE)
_HOST = r"(?:[\w.-]+|\[[\da-f:]+\])(?::\d{1,5})?"
_NAME = re.compile(r"(?!\.+$)[\w.-]+", re.ASCII)


@dataclass(frozen=True)
class Location:
    kind: Kind
    url: str
    """The forge's web address, with no slash at its end."""
    repository: str
    """OWNER/NAME."""
    token_name: str
    token: str = field(repr=False)

    @property
    def host(self) -> str:
        return urlsplit(self.url).netloc

    @property
    def api(self) -> str:
        if self.kind == "gitea":
            return f"{self.url}/api/v1"
        return f"https://api.{self.host}" if _is_hosted(self.host) else f"{self.url}/api/v3"

    def redact(self, text: str) -> str:
        return _CREDENTIALS.sub("", text.replace(self.token, "[token]"))


def locate(repository: Repository, config: ForgeConfig) -> Location:
    remotes = repository.git("remote").split()
    if config.remote not in remotes:
        fix = did_you_mean(config.remote, remotes) or f"; add it with `git remote add {config.remote} URL`"
        raise SwamrError(f"this repository has no remote called {config.remote}, which [forge] remote names{fix}")
    return location_of(repository.git("remote", "get-url", "--", config.remote), config)


def location_of(remote_url: str, config: ForgeConfig) -> Location:
    site, path = _split(remote_url)
    *folders, owner, name = ["", "", *path.strip("/").removesuffix(".git").split("/")]
    if not (_NAME.fullmatch(owner) and _NAME.fullmatch(name)):
        raise SwamrError(f"the remote {config.remote} does not end in OWNER/NAME, as a repository on a forge does")
    if config.url:
        site = _web_address(config.url, f"/{owner}/{name}")
    elif not site:
        raise SwamrError(f"the remote {config.remote} is a folder; give the forge's address as url under [forge]")
    elif remote_url.startswith("http"):
        site = "/".join([site, *filter(None, folders)])
    site = re.sub(r"^https?://(?:api\.|ssh\.|www\.)?(github\.com|[\w-]+\.ghe\.com)$", r"https://\1", site)
    host = urlsplit(site).netloc
    if not re.fullmatch(_HOST, host):
        raise SwamrError(
            f"the remote {config.remote} has no usable host and port; give the forge's as url under [forge]"
        )
    if not (kind := config.kind or _KNOWN.get(host)):
        raise SwamrError(f'swamr does not know what {host} runs; set kind = "github" or "gitea" under [forge]')
    return Location(kind, site, f"{owner}/{name}", *_token(kind, host))


def _split(remote_url: str) -> tuple[str, str]:
    """The web address of a remote's host, if it has one, and its path."""
    if scp := _SCP.fullmatch(remote_url):
        return f"https://{scp[1].lower()}", scp[2]
    try:
        parts = urlsplit(remote_url)
    except ValueError:
        return "", ""
    if parts.scheme in ("http", "https"):
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}", parts.path
    return f"https://{parts.hostname}" if parts.hostname else "", parts.path


def _web_address(written: str, repository_path: str) -> str:
    """People also paste the repository's page, or the address of the API."""
    url = written.strip() if "://" in written else f"https://{written.strip()}"
    if not (found := re.fullmatch(rf"(?i)(https?://{_HOST})(/[\w.~%/-]*)?", url)):
        raise SwamrError("[forge] url must be a web address with no password, such as https://git.example.com")
    path = (found[2] or "").rstrip("/").removesuffix(".git").removesuffix(repository_path)
    return found[1].lower() + re.sub(r"/api/v[13]$", "", path)


def _is_hosted(host: str) -> bool:
    """Whether GitHub itself runs it."""
    return host == "github.com" or host.endswith(".ghe.com")


def _token(kind: Kind, host: str) -> tuple[str, str]:
    enterprise = ["GH_ENTERPRISE_TOKEN"] * (not _is_hosted(host))
    usual = [*enterprise, "GH_TOKEN", "GITHUB_TOKEN"] if kind == "github" else ["GITEA_TOKEN", "FORGEJO_TOKEN"]
    for name in (FORGE_TOKEN, *usual):
        if token := os.environ.get(name, "").strip():
            if not re.fullmatch(r"[!-~]+", token):
                raise SwamrError(f"{name} has a space or an unusual character in it; set it to the token alone")
            return name, token
    how = "`gh auth token` prints yours" if kind == "github" else "make one there under Settings, Applications"
    raise SwamrError(f"there is no token for {host} in {FORGE_TOKEN} or {usual[0]}; {how}")
