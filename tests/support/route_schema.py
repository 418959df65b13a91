"""What each route of the pages takes and returns, read from its annotations.

Run as a module, it prints that as a JSON schema, from which `make types` generates the
JavaScript's types.
"""

import json
from inspect import isclass
from typing import Annotated, Any, NamedTuple, get_type_hints

from fastapi import Response
from pydantic import TypeAdapter, WithJsonSchema
from pydantic.json_schema import GenerateJsonSchema
from typing_extensions import TypedDict

from ecbm_core.server.routes import ROUTERS


class Signature(NamedTuple):
    request: Any
    reply: Any
    takes_file: bool  # as its body, so that the request is in the query

    @property
    def sends_file(self):
        return isclass(self.reply) and issubclass(self.reply, Response)


def _signature(endpoint):
    hints = get_type_hints(endpoint)
    return Signature(hints.get("body") or hints["about"], hints["return"], "about" in hints)


SIGNATURES = {route.path: _signature(route.endpoint) for each in ROUTERS for route in each.routes}


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema):
        """Each title would become a type of its own."""
        return False

    def field_is_required(self, field, total):
        """Dataclasses are only ever sent, and then with every field."""
        return field["type"] == "dataclass-field" or super().field_is_required(field, total)


def _simplified(node):
    """Rewrite a part of the schema as json-schema-to-typescript reads it best."""
    if "prefixItems" in node:  # it knows tuples as draft 7 has them
        node["items"] = node.pop("prefixItems")
    else:  # it would make a tuple of a list with a least length
        node.pop("minItems", None)
    return {"$ref": node["$ref"]} if "$ref" in node else node  # else it would copy the type


def schema():
    """Return the schema of an object with each route's request and reply, under how it is called
    in assets/web/shared/server.js."""
    blob = Annotated[bytes, WithJsonSchema({"tsType": "Blob"})]
    groups = {"call": {}, "fetchFile": {}, "sendFile": {}}
    for path, each in SIGNATURES.items():
        group = "sendFile" if each.takes_file else "fetchFile" if each.sends_file else "call"
        both = {"request": each.request, "reply": blob if each.sends_file else each.reply}
        groups[group][path[1:]] = TypedDict(f"{path[1:]} route", both)
    routes = {name: TypedDict(f"{name} routes", group) for name, group in groups.items()}
    generated = TypeAdapter(TypedDict("Routes", routes)).json_schema(schema_generator=_Generator)
    return json.loads(json.dumps(generated), object_hook=_simplified)


if __name__ == "__main__":
    print(json.dumps(schema()))
