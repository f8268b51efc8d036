"""Test merges: made late, and remade rarely."""

from shunter.simulator.state import Pull, TestMerge
from shunter.simulator.world import World

_LIFETIME = 12 * 3600


def test_merge(world: World, pull: Pull) -> TestMerge:
    """The merge that stands for the pull request now. It is remade if it is out of date."""
    if pull.test_merge and _still_holds(world, pull, pull.test_merge):
        return pull.test_merge
    repo, base = pull.repo, _first_parent(world, pull)
    sha = None
    if base and (tree := repo.git.merged_tree(base, pull.head_sha)):
        message = f"Merge {pull.head_sha} into {base}"
        parents = (base, pull.head_sha)
        sha = repo.git.add_commit(tree, parents, message, "GitHub", world.now(), signed=True).sha
        repo.refs[f"refs/pull/{pull.number}/merge"] = sha
    pull.test_merge = TestMerge(pull.head_sha, pull.base_ref, base, sha, world.now())
    return pull.test_merge


def _first_parent(world: World, pull: Pull) -> str:
    """In a stack it is the test merge of the layer below, or empty if that has a conflict."""
    below = pull.layers[:-1]
    return (test_merge(world, below[-1]).sha or "") if below else pull.repo.tip(pull.base_ref)


def _still_holds(world: World, pull: Pull, merge: TestMerge) -> bool:
    if merge.head != pull.head_sha or world.now() >= merge.at + _LIFETIME:
        return False
    if merge.base_ref != pull.base_ref:
        return world.now() < pull.retargeted_at + world.faults.stale_merge_for
    git, base = pull.repo.git, _first_parent(world, pull)
    if base == merge.base or len(pull.layers) > 1:
        return base == merge.base
    # A base that merely moves on does not remake the merge, unless a conflict comes or goes.
    if git.merge_base(base, merge.head) != git.merge_base(merge.base, merge.head):
        return False
    return (git.merged_tree(base, merge.head) is None) == (merge.sha is None)


def forget_mergeability(pull: Pull) -> None:
    """`merge_commit_sha` keeps its old value meanwhile, as on GitHub."""
    pull.mergeable = None
    pull.merge_ready_at = None


def look_at(world: World, pull: Pull) -> None:
    """Getting a pull request starts the computation, and a later look sees the result."""
    if pull.closed_at is not None:
        return
    merge = pull.test_merge
    if pull.mergeable is not None:
        if merge and merge.sha == pull.merge_commit_sha and _still_holds(world, pull, merge):
            return
        forget_mergeability(pull)
    if pull.merge_ready_at is None:
        pull.merge_ready_at = world.now() + world.faults.merge_delay
        world.timeline.note_activity(until=pull.merge_ready_at)
    if world.now() >= pull.merge_ready_at:
        pull.merge_commit_sha = test_merge(world, pull).sha
        pull.mergeable = pull.merge_commit_sha is not None
