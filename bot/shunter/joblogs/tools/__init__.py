"""The built-in rules, one entry for each tool. Within a role, the earlier rule wins a line."""

from shunter.joblogs.tools import builds, general, linters, packages, testing

RULES = tuple(
    rule
    for module in (testing, linters, builds, packages, general)
    for rules in module.TOOLS.values()
    for rule in rules
)
