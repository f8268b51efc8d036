"""Merging a pull request, with the layers below it if it is in a stack."""

from collections.abc import Sequence
from itertools import pairwise

from shunter.simulator import pulls, refs
from shunter.simulator.merges import forget_mergeability
from shunter.simulator.state import HEADS, Account, Pull, Refusal, Stack
from shunter.simulator.world import World


def stack(world: World, layers: Sequence[Pull], by: Account) -> None:
    """The bottom layer comes first. Layers that are in its stack already stay as they are."""
    if len(layers) < 2 or any(pull.from_fork or pull.closed_at is not None for pull in layers):
        raise Refusal(422, "A stack needs two open pull requests, and none from a fork")
    for lower, upper in pairwise(layers):
        if upper.base_ref != lower.head_ref:
            raise Refusal(422, f"The base of #{upper.number} is not the branch of #{lower.number}")
    joined = layers[0].stack or Stack(world.small_id(), layers[0].base_ref)
    new = layers[len(joined.layers) :]
    if list(layers[: len(joined.layers)]) != joined.layers or any(pull.stack for pull in new):
        raise Refusal(422, "A stack can only grow at its top")
    joined.layers += new
    for pull in new:
        pull.stack = joined
        forget_mergeability(pull)
    for pull in new:
        pulls.announce(world, pull, "stacked", by)


def merge_commit(world: World, pull: Pull, base: str, by: Account) -> str:
    if pull.closed_at is not None:
        raise Refusal(422, f"#{pull.number} is closed")
    git = pull.repo.git
    for layer in pull.layers:
        tree = git.merged_tree(base, layer.head_sha)
        if tree is None:
            raise Refusal(405, "Pull Request is not mergeable")
        message = f"Merge pull request #{layer.number}\n\n{layer.title}"
        parents = (base, layer.head_sha)
        base = git.add_commit(tree, parents, message, by.login, world.now(), signed=True).sha
    return base


def land(world: World, pull: Pull, sha: str, by: Account) -> None:
    """Move the base to a `merge_commit`. What is left of a stack is then based on it directly."""
    layers, target, joined = pull.layers, pull.target, pull.stack
    for layer in layers:
        layer.merged_by, layer.merge_commit_sha, layer.stack = by, sha, None
    refs.write_ref(world, pull.repo, HEADS + target, sha, by)
    if joined:
        del joined.layers[: len(layers)]
    for layer in layers:
        pulls.record(world, layer, "merged", by, {"commit_id": sha})
        pulls.close(world, layer, by)
    if joined and joined.layers:
        pulls.retarget(world, joined.layers[0], target, by)
