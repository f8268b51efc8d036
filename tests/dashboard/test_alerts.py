import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from prometheus_client import generate_latest

from shunter.metrics import Metrics

ALERTS = Path(__file__).parents[2] / "deploy" / "alerts.yml"
RULES = {rule["alert"]: rule for rule in yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]}

HEALTHY = {
    'up{job="shunter"}': "1x60",
    "shunter_store_up": "1x60",
    "shunter_backlog_age_seconds": "2x60",
    'shunter_webhooks_total{outcome="stored"}': "0+100x60",
    'shunter_webhooks_total{outcome="unauthorized"}': "0+1x60",
    "shunter_parked_deliveries": "0x60",
    "shunter_failing_wakes": "0x60",
    'shunter_api_calls_total{status="200"}': "0+50x60",
    'shunter_api_calls_total{status="502"}': "0+1x60",
    'shunter_api_quota_remaining{installation="1"}': "4000x60",
    'shunter_api_quota_limit{installation="1"}': "5000x60",
    'shunter_dispatch_delay_seconds_bucket{le="10.0"}': "0+5x60",
    'shunter_dispatch_delay_seconds_bucket{le="300.0"}': "0+5x60",
    'shunter_dispatch_delay_seconds_bucket{le="+Inf"}': "0+5x60",
    "shunter_failovers_total": "3x60",
    "shunter_rate_limited_lanes": "0x52 8x1 0x10",
    'shunter_starved_labels{repository="a/b"}': "0x60",
    'shunter_config_errors{repository="a/b"}': "0x60",
    'shunter_suspended{repository="a/b"}': "0x60",
}
FAULTS = {
    "ShunterDown": {'up{job="shunter"}': "0x60"},
    "ShunterStoreDown": {"shunter_store_up": "0x60"},
    "ShunterBehind": {"shunter_backlog_age_seconds": "0+60x60"},
    "ShunterWrongSecret": {'shunter_webhooks_total{outcome="stored"}': "0x60"},
    "ShunterParkedWork": {"shunter_parked_deliveries": "1x60"},
    "ShunterTimersFailing": {"shunter_failing_wakes": "1x60"},
    "ShunterGitHubFailing": {'shunter_api_calls_total{status="502"}': "0+50x60"},
    "ShunterQuotaLow": {'shunter_api_quota_remaining{installation="1"}': "100x60"},
    "ShunterRateLimited": {"shunter_rate_limited_lanes": "8x60"},
    "ShunterLabelsStarved": {'shunter_starved_labels{repository="a/b"}': "2x60"},
    "ShunterConfigBroken": {'shunter_config_errors{repository="a/b"}': "1x60"},
    "ShunterSuspended": {'shunter_suspended{repository="a/b"}': "1x60"},
    "ShunterSlowDispatch": {'shunter_dispatch_delay_seconds_bucket{le="10.0"}': "0+1x60"},
    "ShunterFailingOver": {"shunter_failovers_total": "0+1x60"},
}


def promtool(*arguments):
    if shutil.which("promtool") is None:
        pytest.skip("needs promtool, of Debian's package prometheus")
    done = subprocess.run(["promtool", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def firing(series, alerts):
    """A promtool test: given these series, exactly these alerts fire within the hour."""
    samples = [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in alerts]
    query = 'count by (alertname) (ALERTS{alertstate="firing"})'
    return {
        "interval": "1m",
        "input_series": [{"series": name, "values": values} for name, values in series.items()],
        "promql_expr_test": [{"expr": query, "eval_time": "55m", "exp_samples": samples}],
    }


def test_the_rules_use_only_metrics_that_the_server_has():
    exposed = generate_latest(Metrics().registry).decode()
    real = set(re.findall(r"^(?:# TYPE )?(shunter_\w+)", exposed, re.M))
    used = {name for rule in RULES.values() for name in re.findall(r"shunter_\w+", rule["expr"])}
    assert used and used <= real


def test_promtool_accepts_the_rules():
    promtool("check", "rules", ALERTS)


def test_each_fault_raises_its_own_alert_and_health_raises_none(tmp_path):
    assert FAULTS.keys() == RULES.keys()
    tests = [firing(HEALTHY, []), *(firing(HEALTHY | FAULTS[name], [name]) for name in FAULTS)]
    file = tmp_path / "tests.yml"
    file.write_text(yaml.safe_dump({"rule_files": [str(ALERTS)], "tests": tests}))
    promtool("test", "rules", file)
