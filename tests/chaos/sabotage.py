from shunter.github.repo import RepoAPI


def rewrite_checks(patch, change):
    """Have the bot send `change(body)` whenever it writes a check run."""
    create, update = RepoAPI.create_check, RepoAPI.update_check
    patch(RepoAPI, "create_check", lambda self, body: create(self, change(dict(body))))
    patch(RepoAPI, "update_check", lambda self, id, body: update(self, id, change(dict(body))))
