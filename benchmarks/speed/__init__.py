"""Shunter beside Probot and plain gidgethub: `make bench`. ../README.md has the method."""
