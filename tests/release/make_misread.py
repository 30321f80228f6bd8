"""Store what a release makes of plans that later readers see differently, with some progress on each.

Run it from outside the checkout, with that release's Python: python make_misread.py tests/release/RELEASE/misread.json
"""

import json
import sys
import tempfile
from pathlib import Path

from swamr import Pipeline

PLANS = {
    "criteria-for-steps": """# Seed catalogue

## Step 1: Load the seeds
Read seeds.csv.

## Step 2: Print the labels
One label for each packet.

## Success Criteria
- [ ] The build passes
- [ ] A second load changes nothing
- [ ] Memory stays flat
- [ ] Labels fit the sheet
- [ ] The manual is current
""",
    "headings-for-boxes": """# Implementation Plan

## Task 1: Storage
- [ ] 1.1 Add the table
- [ ] 1.2 Add the index

## Task 2: Routes
- [ ] 2.1 Add the serializer
- [ ] 2.2 Add the view

## Task 3: Page
- [ ] 3.1 Show the status
- [ ] 3.2 Show the date
""",
    "summary-for-phases": """# Roadmap: Lamp

## Phases

- [ ] **Phase 1: Switch** - on and off
- [ ] **Phase 2: Dimmer** - ten levels
- [ ] **Phase 3: Timer** - off at night

## Phase Details

### Phase 1: Switch
**Goal**: The lamp can be switched
**Depends on**: Nothing (first phase)

### Phase 2: Dimmer
**Goal**: The lamp can be dimmed
**Depends on**: Phase 1

### Phase 3: Timer
**Goal**: The lamp goes off by itself
**Depends on**: Phase 2
""",
    "numbers-for-todos": """---
name: Export
todos:
  - id: "1"
    content: Write the exporter
    status: pending
  - id: "2"
    content: Add the button
    status: pending
---

# Export

### Step 1: Study the schema
### Step 2: Agree on a format
### Step 3: Review the risks
""",
    "deferred-issues": "".join(
        json.dumps({"id": name, "title": name, "status": status, "issue_type": "task"}) + "\n"
        for name, status in [("a", "open"), ("b", "open"), ("c", "deferred")]
    ),
}


def made(text):
    """The first task is completed, and the second is with its holder after one failure."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "plan.md").write_text(text)
        pipeline = Pipeline.init(Path(folder, "plan.md"), Path(folder, "swamr"))
        for status, feedback in [("completed", None), ("failed", "Too slow")]:
            pipeline.update(pipeline.next(claim=True, holder="me").task.id, status, qa_feedback=feedback, holder="me")
        pipeline.next(claim=True, holder="me")
        return {"plan": text, "state": json.loads(pipeline.layout.state.read_text())}


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(json.dumps({name: made(text) for name, text in PLANS.items()}, indent=1) + "\n")
