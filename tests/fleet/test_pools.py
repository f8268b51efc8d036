import pytest
from hypothesis import given
from hypothesis import strategies as st

from shunter.config import parse_config
from shunter.fleet.fleets import Fleet, fallback_fleet, owner_of, table_owners
from shunter.fleet.health import Health, Outage
from shunter.fleet.pools import pool_for, pool_of, runner_in
from shunter.fleet.report import Move
from shunter.fleet.trunk import after_failover

RUNNERS = parse_config("""runners:
  experiments: {lf: {}}
  fleets:
    big: {linux: large, 'gpu,self-hosted': {group: H100, labels: large}, mac: mac}
  failover: {queued_over: 1m}""").runners
BIG = Fleet.named("big", RUNNERS.fleets)


@pytest.mark.parametrize(
    ("labels", "pool"),
    [
        (["self-hosted", "LF.Linux"], "lf.linux, self-hosted"),
        (["linux", "run-123456"], "linux, run-*"),
        (["runs-on=123456-2-17/runner=2cpu"], "runs-on=*/runner=2cpu"),
        (["codebuild-app-123456-1-4xlarge"], "codebuild-app-*-4xlarge"),
        (["account-9123456"], "account-9123456"),
    ],
)
def test_a_pool_leaves_out_order_case_and_the_runs_id(labels, pool):
    assert pool_of(labels, run_id=123456) == pool


@given(st.lists(st.text("aB.=", min_size=1)), st.text("aB "))
def test_a_pools_name_tells_its_labels_and_group(labels, group):
    pool = pool_of(labels, group)
    assert pool_for(runner_in(pool)) == pool


@pytest.mark.parametrize("name", ["", "lf.", "big", "lf.+big"])
def test_a_fleet_is_found_by_its_name(name):
    fleet = Fleet.named(name, RUNNERS.fleets)
    assert (fleet.name, bool(fleet.table.rows)) == (name, "big" in name)


@pytest.mark.parametrize(
    ("source", "pool", "target", "other"),
    [
        (Fleet("lf.gpu2."), "lf.gpu2.linux, x64", Fleet("mt-"), "mt-linux, x64"),
        (Fleet(), "linux", Fleet("lf."), "linux"),
        (Fleet("lf."), "lf.linux", BIG, "large"),
        (BIG, "group=h100, large", Fleet(), "gpu, self-hosted"),
    ],
)
def test_a_pools_counterpart_by_name(source, pool, target, other):
    assert source.counterparts(pool, target) == (other,)


def test_a_pool_belongs_to_its_table_or_its_longest_prefix():
    pools = ("lf.gpu2.linux, x64", "large", "mac")
    owners = [owner_of(each, ["lf.", "lf.gpu2."], table_owners(RUNNERS)) for each in pools]
    assert owners == ["lf.gpu2.", "big", ""]


@pytest.mark.parametrize(
    ("fleet", "starved", "leaves"),
    [
        (BIG, ["large"], True),
        (BIG, ["large", "linux"], False),
        (BIG, ["windows"], False),
        (Fleet("lf."), ["lf.linux"], True),
        (Fleet("lf."), ["large"], False),
        (Fleet("lf."), ["own-name"], True),
        (Fleet("lf."), ["own-name", "hosted"], False),
    ],
)
def test_trunk_leaves_a_fleet_whatever_its_pools_are_called(fleet, starved, leaves):
    health = Health(dict.fromkeys(starved, Outage(0, 0, 100, 10, proven=True)))
    moves = [Move(0, "a.yml", "lf.", "", ("own-name",), 1, "sha", replacements=("hosted",))]
    fallback = fallback_fleet(RUNNERS)
    got = after_failover(fleet, fallback, RUNNERS, RUNNERS.inline, health, moves, 50)
    assert got == (fallback if leaves else fleet)
