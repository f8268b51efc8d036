"""Values of a workflow file, written in the expression language."""

from shunter.workflows.expressions import parse_template, to_text


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def as_expression(value: object) -> str:
    """An expression, without `${{ }}`, that gives what a scalar gives. It may follow a `||`."""
    text = to_text(value)
    template = parse_template(text)
    parts = [one_line(text[each.start : each.end]) for each in template.expressions]
    if not parts:
        return quoted(text)
    if template.is_one_expression:
        return parts[0]
    first, *rest = (each.replace("{", "{{").replace("}", "}}") for each in template.literals)
    pattern = first + "".join(f"{{{index}}}{each}" for index, each in enumerate(rest))
    return f"format({quoted(pattern)}, {', '.join(parts)})"


def one_line(expression: str) -> str:
    return " ".join(line.strip() for line in expression.strip().splitlines())
