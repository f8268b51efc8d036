"""Finding the line to point at."""

from shunter.yamldoc import YamlMap


def line_of(node: object, *keys: str) -> int:
    """The line of the last key on this path that exists."""
    line = node.line if isinstance(node, YamlMap) else 1
    for key in keys:
        if not isinstance(node, YamlMap):
            break
        written = key if key in node else key.replace("_", "-")  # the config takes both
        if written not in node:
            break
        line, node = node.line_of(written), node[written]
    return line
