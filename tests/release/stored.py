"""The releases that are stored here, and how what they wrote is compared with what today's code writes."""

from pathlib import Path

HERE = Path(__file__).parent


def releases(name):
    """The folders of the releases that have a file of this name."""
    found = sorted(path.parent for path in HERE.glob(f"*/{name}"))
    assert found, f"no release has {name}"
    return found


def lost(old, new, at="", ignore=()):
    """The places in a JSON value that are gone or have changed. A new key is no loss."""
    if isinstance(old, dict) and isinstance(new, dict):
        kept = [key for key in old if key not in ignore]
        gone = [f"{at}.{key} is gone" for key in kept if key not in new]
        return gone + [loss for key in kept if key in new for loss in lost(old[key], new[key], f"{at}.{key}", ignore)]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [loss for index, item in enumerate(old) for loss in lost(item, new[index], f"{at}[{index}]", ignore)]
    return [] if old == new else [f"{at} was {old!r}, and is {new!r}"]
