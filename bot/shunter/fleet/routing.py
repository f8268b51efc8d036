"""The routing job, by which a run that GitHub starts asks which runners to use."""

JOB_NAME = "shunter-route"
WORKFLOW_FILE = f"{JOB_NAME}.yml"
CHECK_NAME = "Shunter routing"


def is_routing_job(name: str) -> bool:
    """GitHub puts the names of the calling jobs first, and shows only those if it is skipped."""
    return name.rpartition(" / ")[2] == JOB_NAME


def calls_routing(uses: str) -> bool:
    return uses.partition("@")[0].endswith(f"/.github/workflows/{WORKFLOW_FILE}")
