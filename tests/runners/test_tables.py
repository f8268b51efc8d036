import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shunter.config import parse_config
from shunter.problems import InputError
from shunter.runners import Choice, Request, Runner, Table, decide
from shunter.workflows.expressions import resolve

LABELS = st.lists(st.text("abAB-.", min_size=1), min_size=1, max_size=5, unique_by=str.lower)


@pytest.mark.parametrize(
    ("runs_on", "key"),
    [
        ("Ubuntu-Latest", "ubuntu-latest"),
        (["ubuntu-latest"], "ubuntu-latest"),
        (["self-hosted", "GPU"], "gpu,self-hosted"),
        ({"group": "Builders"}, "group=builders"),
        ({"group": "builders", "labels": "a"}, "group=builders,a"),
        ({"labels": ["b", "a"]}, "a,b"),
    ],
)
def test_keys(runs_on, key):
    assert Runner.of(runs_on).key == Runner.from_key(key).key == key


@given(LABELS, st.data())
def test_a_workflow_finds_a_list_in_any_order(labels, data):
    table = Table(((Runner(tuple(labels)), Runner(("big",))),))
    contexts = {
        "inputs": {"runners": table.as_json()},
        "matrix": {"os": data.draw(st.permutations(labels))},
    }
    assert resolve("${{ fromJSON(inputs.runners)[join(matrix.os, ',')] }}", contexts) == "big"


def fleet_of_size(rows):
    table = {f"e,d,c,b,runner-{number}": "big" for number in range(rows)}
    return json.dumps({"runners": {"fleets": {"big": table}}})


def test_a_large_table_keeps_the_sorted_and_the_written_order_within_the_limit():
    table = parse_config(fleet_of_size(100)).runners.fleets["big"]
    assert len(table.as_json()) <= 16_000
    assert {"b,c,d,e,runner-99", "e,d,c,b,runner-99"} <= table.as_input().keys()
    with pytest.raises(InputError, match="24,000 characters"):
        parse_config(fleet_of_size(1000))


@pytest.mark.parametrize(
    ("choice", "prefix", "table", "chosen"),
    [
        (None, "lf.", "big", False),
        ("arm", "lf.", "arm", True),
        ("-big", "lf.", "", True),
        ("none", "", "", True),
    ],
)
def test_a_table_is_an_experiment_with_no_prefix(choice, prefix, table, chosen):
    runners = parse_config("""runners:
      experiments: {lf: {rollout_perc: 100}, big: {rollout_perc: 100}}
      fleets: {big: {a: b}, arm: {a: c}}""").runners
    request = Request(choices=(Choice(choice, "a label"),) if choice else ())
    decision = decide(runners.inline, request, runners.naming)
    assert (decision.label_type, decision.table, decision.chosen) == (prefix, table, chosen)
