"""Reads YAML as people save it. Keys come out in lower case, and every scalar as text."""

import codecs
from pathlib import Path
from typing import Any, Union

import yaml

from ..cli import InputError, excerpt

MAX_SIZE = 64 * 1024  # of the file in bytes, and of its text with aliases written out
MAX_DEPTH = 16

Value = Union[None, str, list["Value"], dict[str, "Value"]]


def decode(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return data.decode("utf-32")
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16")
    if 0 in data[:2]:
        return data.decode("utf-16-be" if data[0] == 0 else "utf-16-le")
    return data.decode("utf-8-sig")


def without_tabs(line: str) -> str:
    """PyYAML refuses the tabs that YAML allows after a line's indent, as before a comment."""
    text = line.lstrip()
    return (line.removesuffix(text) + text.replace("\t", " ")).rstrip()


def refusal(node: Any, message: str) -> InputError:
    return InputError(f"line {node.start_mark.line + 1}: {message}")


class Expander:
    """Writes out aliases and merges, within the limits."""

    def __init__(self) -> None:
        self.room = MAX_SIZE

    def value(self, node: Any, depth: int = 0) -> Value:
        scalar = isinstance(node, yaml.ScalarNode)
        self.room -= max(1, len(node.value)) if scalar else 1
        if self.room < 0 or depth > MAX_DEPTH:
            raise refusal(node, f"with aliases written out, the file is over the limit of "
                                f"{MAX_SIZE // 1024} KiB or {MAX_DEPTH} levels")
        if not node.tag.startswith("tag:yaml.org,2002:") or "python" in node.tag:
            raise refusal(node, f"the tag {excerpt(node.tag)} is not known")
        if isinstance(node, yaml.SequenceNode):
            return [self.value(item, depth + 1) for item in node.value]
        if not scalar:
            return self.mapping(node, depth)
        if any(c == "\0" or "\ud800" <= c <= "\udfff" for c in node.value):
            raise refusal(node, f"{excerpt(node.value)} holds a code that is not a character")
        return None if node.tag.endswith(":null") else str(node.value).strip()

    def mapping(self, node: Any, depth: int) -> dict[str, Value]:
        own: dict[str, Value] = {}
        for key_node, value_node in node.value:
            key = self.value(key_node, depth + 1)
            if not isinstance(key, str):
                raise refusal(key_node, "a key must be a word")
            if key.lower() in own:
                raise refusal(key_node, f"the key {excerpt(key)} is given twice")
            own[key.lower()] = self.value(value_node, depth + 1)
        merges = own.pop("<<", [])
        merged: dict[str, Value] = {}
        for source in reversed(merges) if isinstance(merges, list) else [merges]:
            if not isinstance(source, dict):
                raise refusal(node, "<< needs a map or a list of maps")
            merged |= source
        return {**merged, **own}


def parse(text: str) -> Value:
    scout: Any = yaml.SafeLoader(text)  # It goes first, since composing recurses.
    depth = 0
    while event := scout.get_event():
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise refusal(event, f"is nested deeper than the limit of {MAX_DEPTH} levels")
    root = yaml.SafeLoader(text).get_single_node()
    return None if root is None else Expander().value(root)


def read_document(path: Path) -> Value:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_SIZE + 1)
        if len(data) > MAX_SIZE:
            raise InputError(f"is larger than the limit of {MAX_SIZE // 1024} KiB")
        return parse("\n".join(map(without_tabs, decode(data).splitlines())))
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = 1 + error.object[:error.start].count(b"\n")
        raise InputError(f"line {line}: is not UTF-8 or UTF-16 text; save it as UTF-8") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        cause = ", ".join(filter(None, (error.context, error.problem)))
        raise InputError(f"line {line}: {cause}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"is not YAML: {str(error).splitlines()[0]}") from None
