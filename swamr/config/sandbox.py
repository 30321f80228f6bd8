"""What agents and checks may reach."""

from pydantic import Field, field_validator

from swamr.config.section import Section


class SandboxConfig(Section):
    enabled: bool = Field(False, description="Run agents, install, set-up, teardown, QA and integration in a sandbox.")
    writable: list[str] = Field([], description="Further paths that they may write to, such as ~/.cache/bazel.")
    hidden: list[str] = Field([], description="Paths that they may not read, beyond the usual places of keys.")
    keep_env: list[str] = Field([], description="Globs: variables with keys that they get all the same, such as AWS_*.")
    network: bool = Field(True, description="False leaves QA and integration commands only a loopback of their own.")
    wrapper: list[str] = Field([], description="A launcher, as arguments, to use in place of the built-in sandbox.")

    @field_validator("writable", "hidden")
    @classmethod
    def _plain_paths(cls, paths: list[str]) -> list[str]:
        for path in paths:
            if not path.strip() or set(path) & set("\0*?$"):
                raise ValueError(f"{path!r} is not a plain path; name a file or a folder, with no glob or variable")
        return paths

    def warnings(self) -> list[str]:
        if self.model_fields_set and "enabled" not in self.model_fields_set:
            return ["[sandbox] has settings, but is off; add enabled = true to it"]
        return []
