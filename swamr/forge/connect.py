"""The forge of a project."""

from swamr.forge.gitea import Gitea
from swamr.forge.github import GitHub
from swamr.forge.interface import Forge
from swamr.forge.location import locate
from swamr.landing.project import Project


def connect(project: Project) -> Forge:
    """A missing remote, setting or token is refused here. No request is made yet."""
    location = locate(project.require_repository(), project.config.forge)
    return GitHub(location) if location.kind == "github" else Gitea(location)
