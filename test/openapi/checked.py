"""Connections to the node, whose every answer is checked against the description. As a program, it fetches that."""

import functools
import os
import re
import ssl
from typing import Any

import httpx
import yaml  # type: ignore[import-untyped]
from openapi_schema_validator import OAS30Validator

URL, TOKEN = os.environ["FERRY_URL"], os.environ["FERRY_TOKEN"]
TLS = ssl.create_default_context(cafile=os.environ["FERRY_CA"])

# The ids of the operations that have succeeded.
succeeded: set[str] = set()


@functools.cache
def description() -> Any:
    with open(os.environ["DESCRIPTION"], encoding="utf-8") as file:
        return yaml.safe_load(file)


def resolve(node: Any) -> Any:
    while "$ref" in node:
        node = functools.reduce(lambda parent, key: parent[key], node["$ref"].split("/")[1:], description())
    return node


def operations() -> list[tuple[str, str, Any]]:
    return [(method, path, operation) for path, item in description()["paths"].items() for method, operation in item.items() if method != "parameters"]


def operation_of(request: httpx.Request) -> Any:
    asked = request.url.raw_path.decode().partition("?")[0]
    found = [(path, o) for method, path, o in operations() if method == request.method.lower() and re.fullmatch(re.sub(r"{\w+}", "[^/]+", path), asked)]
    return min(found, key=lambda each: each[0].count("{"))[1]


def undescribed(value: Any, schema: Any, place: str) -> list[str]:
    """Lists the fields that the schema lacks. A validator passes them, since the description lets answers gain fields."""
    parts = [resolve(part) for part in resolve(schema).get("allOf", [])] + [resolve(schema)]
    if isinstance(value, list):
        return [field for part in parts if "items" in part for item in value for field in undescribed(item, part["items"], place + "[]")]
    known = {name: inner for part in parts for name, inner in part.get("properties", {}).items()}
    if not isinstance(value, dict) or not known:
        return []
    extra = [] if any(part.get("additionalProperties") for part in parts) else [f"{place}.{name}" for name in value if name not in known]
    return extra + [field for name in value if name in known for field in undescribed(value[name], known[name], f"{place}.{name}")]


def check(response: httpx.Response) -> None:
    operation = operation_of(response.request)
    name, responses = operation["operationId"], operation["responses"]
    assert str(response.status_code) in responses or response.is_error, f"{name}: the status {response.status_code} is not described"
    described = resolve(responses.get(str(response.status_code)) or responses["default"])
    for header, wanted in described.get("headers", {}).items():
        assert header in response.headers or not resolve(wanted).get("required"), f"{name}: the header {header} is missing"
    kind, content = response.headers.get("Content-Type", "").partition(";")[0], described.get("content", {})
    assert kind in content or "*/*" in content or not response.read(), f"{name}: the content type {kind} is not described"
    if kind == "application/json" and kind in content:
        response.read()
        schema = content[kind]["schema"]
        validator = OAS30Validator({"allOf": [schema], "components": description()["components"]}, format_checker=OAS30Validator.FORMAT_CHECKER)
        faults = [f"{error.json_path}: {error.message}" for error in validator.iter_errors(response.json())]
        faults += [f"{field} is not described" for field in sorted(set(undescribed(response.json(), schema, "$")))]
        assert not faults, f"{name}: {faults}"
    if response.is_success:
        succeeded.add(name)


# The arguments of a generated client.
SETTINGS: dict[str, Any] = {"base_url": URL, "verify_ssl": TLS, "timeout": httpx.Timeout(120), "httpx_args": {"event_hooks": {"response": [check]}}}

if __name__ == "__main__":
    answer = httpx.get(URL + "/v1/openapi.yaml", headers={"Authorization": "Bearer " + TOKEN}, verify=TLS, timeout=120)
    with open(os.environ["DESCRIPTION"], "wb") as out:
        out.write(answer.raise_for_status().content)
