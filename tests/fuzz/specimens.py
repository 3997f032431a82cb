"""JSON for each member of a union of models, with every field filled in."""

from pydantic import TypeAdapter

_PLAIN = {"string": '"a"', "integer": 1, "number": 1.5, "boolean": True}
_DEPTH = 7


def specimens(union):
    schema = TypeAdapter(union).json_schema()
    return [_filled(member, schema["$defs"], _DEPTH) for member in schema["oneOf"]]


def _filled(schema, models, depth):
    match schema:
        case {"$ref": reference}:
            return _filled(models[reference.rpartition("/")[2]], models, depth)
        case {"const": value} | {"enum": [value, *_]}:
            return value
        case {"anyOf": [first, *_]} | {"oneOf": [first, *_]}:
            return _filled(first, models, depth)
        case {"properties": fields}:
            return {name: _filled(field, models, depth - 1) for name, field in fields.items()}
        case {"prefixItems": items}:
            return [_filled(item, models, depth) for item in items]
        case {"items": item}:
            return [_filled(item, models, depth - 1)] if depth > 0 else []
        case {"additionalProperties": item}:
            return {"a": _filled(item, models, depth - 1)}
        case {"format": "base64url"}:
            return "YQ=="
        case {"type": name}:
            return _PLAIN[name]
    return None
