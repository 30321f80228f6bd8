"""What an agent is told beyond its own task. It is gathered for each attempt, and travels in the spec."""

from pydantic import BaseModel, ConfigDict


class Passage(BaseModel):
    heading: str
    line: int
    last_line: int
    text: str


class Document(BaseModel):
    """A file or a folder for the agent to read."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    name: str
    """Its path in the agent's working folder or, if it has `copies`, in the folder of copies."""
    copies: dict[str, bytes] = {}
    """Its files by path, if the working folder will lack them or have other versions."""


class TaskContext(BaseModel):
    plan: Document | None = None
    line: int = 0
    place: str = ""
    """The headings above the task."""
    passages: list[Passage] = []
    pointers: list[Passage] = []
    """The passages that did not fit, without their text."""
    on_order: list[Passage] = []
    """Likewise the sections on the order of tasks."""
    documents: list[Document] = []
    progress: dict[str, list[str]] = {}
    """Other tasks in a few words, under `done`, `under_way` and `later`."""
    notes: list[str] = []
    landed: dict[str, list[str]] = {}
    """The tasks that have landed since the branch was last brought up to date, with the files that they changed."""

    @property
    def copies(self) -> dict[str, bytes]:
        documents = filter(None, [self.plan, *self.documents])
        return {name: content for document in documents for name, content in document.copies.items()}
