import pytest


@pytest.fixture
def conclude(api, repo, wait):
    repo.use_merge_queue(timeout=3600)

    async def write(group, *conclusions, name="CI"):
        for conclusion in conclusions:
            body = {"name": name, "head_sha": group.head, "conclusion": conclusion}
            assert (await api("POST", "~/check-runs", body)).status == 201
        wait(5)

    return write


def states(pull):
    return [group.state for group in pull.merge_groups]


async def test_groups_merge_in_order(repo, conclude):
    pulls = [repo.open_pull_request() for _ in range(2)]
    first, second = (pull.enqueue() for pull in pulls)
    assert repo.at(second.head).parents == (first.head, pulls[1].head)
    await conclude(second, "success")
    await conclude(first, "failure", name="Other")
    assert (first.state, second.state) == ("waiting", "waiting")
    await conclude(first, "neutral")
    assert [pull.is_merged for pull in pulls] == [True, True]
    assert repo.branches["main"] == second.head
    assert first.branch not in repo.branches


async def test_the_first_failure_ejects_and_those_behind_are_rebuilt(repo, inbox, conclude):
    bad, good = (repo.open_pull_request() for _ in range(2))
    group = bad.enqueue()
    good.enqueue()
    await conclude(group, "failure", "success")
    assert (states(bad), states(good)) == (["ejected"], ["invalidated", "waiting"])
    assert repo.at(good.merge_groups[-1].head).parents == (repo.branches["main"], good.head)
    [event] = await inbox.take("pull_request.dequeued")
    assert (event.payload["number"], event.payload["reason"]) == (bad.number, "CI_FAILURE")


@pytest.mark.parametrize(
    ("act", "expected"),
    [
        (lambda repo, pull, wait: pull.push(), ["dequeued"]),
        (lambda repo, pull, wait: pull.close(), ["dequeued"]),
        (lambda repo, pull, wait: wait(3600), ["ejected"]),
        (lambda repo, pull, wait: repo.commit(), ["invalidated", "waiting"]),
        (lambda repo, pull, wait: repo.commit({"file": "theirs"}), ["invalidated"]),
    ],
)
async def test_what_else_ends_a_group(repo, wait, conclude, act, expected):
    pull = repo.open_pull_request({"file": "ours"})
    pull.enqueue()
    act(repo, pull, wait)
    wait(5)
    assert states(pull) == expected
    assert not pull.is_merged
