"""Parsing YAML text into dicts, lists and strings, with the line number of every key.

Scalars remain strings, and each config field parses its own. YAML's implicit typing would read `1e6` as a string,
`010` as 8, `no` as false and the size `0x20` as 32.
"""

import json
from dataclasses import dataclass, field
from typing import Any

import yaml

from kpca_face.errors import UserError
from kpca_face.utils import limits

type KeyPath = tuple[str, ...]  # the keys from the root of a config to one value

NULL_LITERALS = ("", "~", "null", "Null", "NULL")
MERGE_KEY = "<<"
TAB_WIDTH = 4
NO_BREAK_SPACE = "\xa0"
REPLACEMENT_CHARACTER = "\ufffd"


def decode_config_bytes(data: bytes) -> str:
    """Return `data` decoded as UTF-8, UTF-16 or UTF-32.

    Invalid bytes become U+FFFD, which `YamlDocument` ignores in a comment and rejects in a key or a value.
    """
    return data.decode(json.detect_encoding(data), errors="replace")


@dataclass
class YamlDocument:
    """A parser for one YAML document, which records where each key is.

    Attributes
    ----------
    origin
        The file name or option that error messages name.
    line_numbers
        The 1-based line of each lowercase key path. `parse_text` fills it.
    """

    origin: str
    line_numbers: dict[KeyPath, int] = field(default_factory=dict)
    _node_count: int = 0

    def parse_text(self, text: str) -> Any:
        """Return the content of `text` as nested dicts, lists, strings and None.

        Raises
        ------
        UserError
            If `text` is not valid YAML, repeats a key, or exceeds the limits on depth or size.
        """
        # Editors display tabs and no-break spaces as spaces, but YAML does not accept them as such.
        text = text.expandtabs(TAB_WIDTH).replace(NO_BREAK_SPACE, " ")
        try:
            self._check_event_stream(text)
            root = yaml.compose(text, Loader=yaml.BaseLoader)
        except yaml.MarkedYAMLError as error:
            raise self._create_syntax_error(error) from None
        except yaml.reader.ReaderError as error:
            line_number = text.count("\n", 0, error.position) + 1
            raise self._create_error(line_number, "this is not YAML text: it contains a control character") from None
        if root is None:
            return None
        return self._convert_node(root, ())

    def _check_event_stream(self, text: str) -> None:
        """Enforce the limits on `text` before `yaml.compose`, which is recursive, can overflow the stack."""
        depth = 0
        for event_count, event in enumerate(yaml.parse(text, Loader=yaml.BaseLoader)):
            if isinstance(event, yaml.CollectionStartEvent):
                depth += 1
            elif isinstance(event, yaml.CollectionEndEvent):
                depth -= 1
            self._enforce_limits(depth, event_count)

    def _enforce_limits(self, depth: int, value_count: int) -> None:
        """Raise `UserError` if `depth` or `value_count` exceeds its limit."""
        limits.enforce_limit(f"{self.origin}: levels of nesting", depth, limits.MAX_CONFIG_DEPTH, "Flatten the config.")
        limits.enforce_limit(f"{self.origin}: values", value_count, limits.MAX_CONFIG_VALUES, "Shorten the config.")

    def _convert_node(self, node: yaml.Node, keys: KeyPath, depth: int = 0) -> Any:
        """Return the Python value of `node`, whose key path is `keys`."""
        self._node_count += 1
        self._enforce_limits(depth, self._node_count)  # Aliases can expand exponentially, or form a cycle.
        if isinstance(node, yaml.MappingNode):
            return self._convert_mapping(node, keys, depth + 1)
        if isinstance(node, yaml.SequenceNode):
            return [self._convert_node(item, keys, depth + 1) for item in node.value]
        # The round trip also turns a lone surrogate into the replacement character.
        if REPLACEMENT_CHARACTER in node.value.encode(errors="surrogatepass").decode(errors="replace"):
            raise self._create_error(node.start_mark.line + 1, "this text is not UTF-8. Save the file as UTF-8.")
        is_plain_scalar = not getattr(node, "style", None)
        if is_plain_scalar and node.value in NULL_LITERALS:
            return None
        return node.value

    def _convert_mapping(self, node: yaml.MappingNode, keys: KeyPath, depth: int) -> dict[str, Any]:
        """Return `node` as a dict, and record the line numbers of its keys."""
        mapping: dict[str, Any] = {}
        for key_node, value_node in node.value:
            line_number = key_node.start_mark.line + 1
            if not isinstance(key_node, yaml.ScalarNode):
                raise self._create_error(line_number, "a key must be plain text")
            self._convert_node(key_node, keys, depth)  # This counts the key and checks its encoding.
            key = key_node.value
            if key in mapping:
                raise self._create_error(line_number, f"the key '{key}' appears twice. Keep one.")
            key_path = (*keys, key.lower())
            self.line_numbers[key_path] = line_number
            mapping[key] = self._convert_node(value_node, key_path, depth)
        return self._apply_merge_key(mapping, node.start_mark.line + 1)

    def _apply_merge_key(self, mapping: dict[str, Any], line_number: int) -> dict[str, Any]:
        """Return `mapping` with the items that it inherits through `<<`. Its explicit items take precedence."""
        parents = mapping.pop(MERGE_KEY, [])
        if not isinstance(parents, list):
            parents = [parents]
        for parent in parents:
            if not isinstance(parent, dict):
                raise self._create_error(line_number, f"{MERGE_KEY} must refer to keys with values")
            mapping = parent | mapping
        return mapping

    def _create_syntax_error(self, error: yaml.MarkedYAMLError) -> UserError:
        """Return PyYAML's `error` as a `UserError` with a line number and a remedy."""
        mark = error.problem_mark or error.context_mark
        line_number = mark.line + 1 if mark else 1
        context = ""
        if error.context_mark:
            context = f" ({error.context}, from line {error.context_mark.line + 1})"
        if "double-quoted" in (error.context or ""):
            remedy = "Put a path in single quotes."
        else:
            remedy = "Check its indentation, colons and brackets."
        return self._create_error(line_number, f"not valid YAML: {error.problem}{context}. {remedy}")

    def _create_error(self, line_number: int, message: str) -> UserError:
        """Return a `UserError` that prefixes `message` with the origin and `line_number`."""
        return UserError(f"{self.origin}, line {line_number}: {message}")
