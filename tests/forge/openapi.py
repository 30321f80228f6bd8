"""GitHub's published description of its REST API: checking requests and replies, and filling in required fields."""

import json
import re
from functools import cache

from jsonschema import Draft4Validator

from tests.support import TOOLS

DESCRIPTION = TOOLS / "github/node_modules/@octokit/openapi/generated/api.github.com.json"
_SAMPLES = {"string": "", "integer": 0, "number": 0, "boolean": False, "array": []}


def _allow_null(node):
    """OpenAPI 3.0's `nullable`, in JSON Schema's terms."""
    return {"anyOf": [{"type": "null"}, node]} if node.get("nullable") is True else node


@cache
def _description():
    return json.loads(DESCRIPTION.read_bytes(), object_hook=_allow_null)


def _resolve(node):
    while "$ref" in node:
        _, _, kind, name = node["$ref"].split("/")
        node = _description()["components"][kind][name]
    return node


def _validate(value, schema):
    Draft4Validator({"allOf": [schema], "components": _description()["components"]}).validate(value)


def _complete(value, schema):
    """Add the required fields that the stand-in has nothing to say about. `...` is a value that is left open."""
    schema = _resolve(schema)
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        if value is None or (value is ... and choices[0] == {"type": "null"}):
            return None
        return _complete(value, choices[-1])
    if isinstance(value, list):
        return [_complete(entry, schema["items"]) for entry in value]
    if schema.get("type", "object") != "object":
        return schema.get("enum", [_SAMPLES[schema["type"]]])[0] if value is ... else value
    fields = dict.fromkeys(schema.get("required", ()), ...) | ({} if value is ... else value)
    # A KeyError here is a field that GitHub does not describe.
    return {name: _complete(field, schema["properties"][name]) for name, field in fields.items()}


class Operation:
    def __init__(self, method, template):
        self._described = _description()["paths"][template][method.lower()]

    def check_request(self, query, body):
        parameters = {each["name"]: each for each in map(_resolve, self._described["parameters"])}
        for name, value in query.items():
            assert parameters[name]["in"] == "query"
            schema = parameters[name]["schema"]
            _validate(int(value) if schema.get("type") == "integer" else value, schema)
        if body is not None:
            schema = self._described["requestBody"]["content"]["application/json"]["schema"]
            assert body.keys() <= schema["properties"].keys()
            _validate(body, schema)

    def reply(self, status, value):
        content = _resolve(self._described["responses"][str(status)]).get("content")
        if content:
            value = _complete(value, schema := content["application/json"]["schema"])
            _validate(value, schema)
        return value


def match(template, path):
    found = re.fullmatch(re.sub(r"\{\w+\}", "([^/]+)", template), path)
    return found and found.groups()
