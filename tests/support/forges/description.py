"""GitHub's published OpenAPI description, as the judge of what the stand-in is asked and what it answers."""

import json

from jsonschema import Draft4Validator, FormatChecker

_BLANKS = {"integer": 1, "number": 1, "boolean": False, "array": [], "string": "x"}
_FORMATS = {"date-time": "2020-01-01T00:00:00Z", "uri": "https://example.invalid/", "email": "x@example.invalid"}


class Description:
    def __init__(self, path):
        self._document = json.loads(path.read_text(encoding="utf-8"), object_hook=_as_json_schema)

    def check_request(self, method, template, query, body):
        operation = self._document["paths"][template][method.lower()]
        parameters = {p["name"]: p for p in map(self._resolved, operation.get("parameters", ()))}
        for name, value in query.items():
            assert name in parameters, f"{method} {template} takes no parameter {name}"
            schema = self._resolved(parameters[name]["schema"])
            self._validate(int(value) if schema.get("type") == "integer" else value, schema)
        if body is not None:
            schema = self._resolved(operation["requestBody"]["content"]["application/json"]["schema"])
            assert body.keys() <= schema["properties"].keys(), f"{method} {template} is sent unknown fields"
            self._validate(body, schema)

    def checked_reply(self, method, template, status, body):
        """The stand-in writes the fields that mean something. This adds the other required ones, and validates."""
        responses = self._document["paths"][template][method.lower()]["responses"]
        assert str(status) in responses, f"{method} {template} never answers {status}"
        schema = self._resolved(responses[str(status)])["content"]["application/json"]["schema"]
        whole = self._completed(body, schema)
        self._validate(whole, schema)
        return whole

    def _validate(self, value, schema):
        rooted = {"allOf": [schema], "components": self._document["components"]}
        Draft4Validator(rooted, format_checker=FormatChecker()).validate(value)

    def _resolved(self, node):
        while "$ref" in node:
            _, _, section, name = node["$ref"].split("/")
            node = self._document["components"][section][name]
        return node

    def _form(self, schema, value=None):
        schema = self._resolved(schema)
        if parts := schema.get("allOf"):  # the first is the thing itself, and the others add optional fields
            return self._form(parts[0], value)
        forms = [self._resolved(form) for form in schema.get("oneOf") or schema.get("anyOf") or ()]
        fitting = [form for form in forms if ("properties" in form) == isinstance(value, dict)]
        return (fitting or forms or [schema])[0]

    def _completed(self, value, schema):
        schema = self._form(schema, value)
        if isinstance(value, list):
            return [self._completed(item, schema["items"]) for item in value]
        if not isinstance(value, dict):
            return value
        fields = schema.get("properties", {})
        assert value.keys() <= fields.keys(), f"GitHub has no such fields: {value.keys() - fields.keys()}"
        given = {name: self._completed(item, fields[name]) for name, item in value.items()}
        lacking = [name for name in schema.get("required", ()) if name not in given]
        # A few fields are required and yet never described.
        return {name: self._blank(fields[name]) if name in fields else None for name in lacking} | given

    def _blank(self, schema):
        if self._resolved(schema).get("nullable"):
            return None
        schema = self._form(schema)
        if "enum" in schema:
            return schema["enum"][0]
        if schema.get("type", "object") == "object":
            return self._completed({}, schema)
        return _FORMATS.get(schema.get("format"), _BLANKS[schema["type"]])


def _as_json_schema(node):
    """OpenAPI 3.0 says `nullable` where JSON Schema lists null among the types."""
    if node.get("nullable") is True:
        if isinstance(node.get("type"), str):
            node["type"] = [node["type"], "null"]
        if "enum" in node:
            node["enum"] = [*node["enum"], None]
        if "allOf" in node:
            node["anyOf"] = [{"allOf": node.pop("allOf")}]
        for key in ("oneOf", "anyOf"):
            if key in node:
                node[key] = [*node[key], {"type": "null"}]
    return node
