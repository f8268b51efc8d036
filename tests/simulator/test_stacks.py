import pytest

from shunter.simulator import Refusal
from tests.simulator.workflows import workflow


@pytest.fixture
async def layers(repo):
    repo.commit(workflow("{pull_request: {branches: [main]}}"))
    lower = repo.open_pull_request(changed=["low"])
    return lower, repo.open_pull_request(changed=["up"], base=lower.branch)


async def merge_of(api, wait, pull):
    await api.get(f"~/pulls/{pull.number}")
    wait(2)
    return (await api.get(f"~/pulls/{pull.number}"))["merge_commit_sha"]


async def test_a_later_event_announces_the_stack(api, repo, inbox, layers):
    repo.stack(*layers)
    events = [each.payload for each in await inbox.take("pull_request")]
    assert [(each["action"], "stack" in each["pull_request"]) for each in events] == [
        *[("opened", False)] * 2,
        *[("stacked", True)] * 2,
    ]
    upper = await api.get("~/pulls/2")
    assert upper["base"]["ref"] == layers[0].branch
    assert upper["stack"]["base"] == {"ref": "main", "sha": repo.branches["main"]}
    assert (upper["stack"]["size"], upper["stack"]["position"]) == (2, 2)


@pytest.mark.parametrize("starts", [False, True])
async def test_filters_go_by_the_trunk_once_it_is_stacked(github, repo, layers, starts):
    github.faults.stacking_starts_workflows = starts
    lower, upper = layers
    repo.stack(*layers)
    assert (len(lower.runs), len(upper.runs)) == (1, starts)
    upper.push()
    assert len(upper.runs) == starts + 1


@pytest.mark.parametrize("from_trunk", [False, True])
async def test_path_filters_may_see_the_layers_below(github, repo, from_trunk):
    github.faults.stack_paths_from_trunk = from_trunk
    repo.commit(workflow("{pull_request: {paths: [low]}}"))
    lower = repo.open_pull_request(changed=["low"])
    upper = repo.open_pull_request(base=lower.branch)
    repo.stack(lower, upper)
    upper.push()
    assert len(upper.runs) == from_trunk


async def test_test_merges_are_chained(api, repo, wait, layers):
    lower, upper = layers
    assert repo.at(await merge_of(api, wait, upper)).parents == (lower.head, upper.head)
    repo.stack(*layers)
    for _ in range(2):
        parents = repo.at(await merge_of(api, wait, upper)).parents
        assert parents == (await merge_of(api, wait, lower), upper.head)
        assert parents[0] not in repo.branches.values()
        lower.push()


async def test_merging_a_layer_takes_those_below_and_moves_the_rest_down(api, repo, layers):
    top = repo.open_pull_request(base=layers[1].branch)
    repo.stack(*layers, top)
    layers[1].merge()
    assert [pull.is_merged for pull in (*layers, top)] == [True, True, False]
    assert repo.at("main").read("low")
    assert (top.base, (await api.get("~/pulls/3"))["stack"]["position"]) == ("main", 1)


async def test_a_stack_is_one_merge_group(repo, layers):
    repo.stack(*layers)
    group = layers[1].enqueue()
    assert group.branch.startswith("gh-readonly-queue/main/")
    assert all(repo.at(group.head).read(path) for path in ("low", "up"))


async def test_what_is_no_stack_is_refused(repo, layers):
    lower, upper = layers
    fork = repo.open_pull_request(fork=True, base=lower.branch)
    for wrong in ([lower], [upper, lower], [lower, fork]):
        with pytest.raises(Refusal):
            repo.stack(*wrong)
