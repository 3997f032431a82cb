"""The alert rules and the dashboard, against promtool and the real services."""

import json
import re
import subprocess

import httpx
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from perdure_cli.stack.home import Home
from perdure_cli.stack.plan import role_of
from perdure_cli.stack.services import SERVICES
from tests.k8s import programs
from tests.k8s.overlays import MANIFESTS

pytestmark = pytest.mark.full

MONITORING = MANIFESTS / "components" / "monitoring"
RULES = yaml.safe_load((MONITORING / "alerts.yaml").read_text())["spec"]
ALERTS = {rule["alert"]: rule for group in RULES["groups"] for rule in group["rules"]}
PANELS = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
QUERIES = [target["expr"] for panel in PANELS for target in panel["targets"]]

REQUESTS = "perdure_http_request_seconds_count"
# Each is a metric, the labels of its series, and a value for each minute, as promtool writes them.
HEALTHY = {
    ("up", 'component="gateway"'): "1x30",
    ("up", 'component="gateway", pod="starting"'): "0x30",
    ("perdure_shards_owned", 'pod="a"'): "128x30",
    ("perdure_shards_owned", 'pod="b"'): "128x20 0 128x8",
    ("perdure_agents_overdue", ""): "3x30",
    ("perdure_frames_appended_total", ""): "0+10x30",
    (REQUESTS, 'status="200"'): "0+1000x30",
    (REQUESTS, 'status="503"'): "0+1x30",
    ("perdure_requests_refused_total", ""): "0x27 50x2",
    ("perdure_invocations_queued", ""): "40x30",
    ("perdure_agents_parked_total", ""): "1x30",
    ("perdure_agents_halted_total", ""): "1x30",
    ("perdure_oplog_index_lag", ""): "200x30",
    ("perdure_oplog_spans_dropped_total", ""): "7x30",
    ("perdure_record_stalled", ""): "0x26 1x3",
    ("perdure_record_index_lag", ""): "200x30",
}
FAULTS = [
    ("PerdureServiceDown", {("up", 'component="gateway"'): "1x20 0x9"}),
    ("PerdureShardsUnowned", {("perdure_shards_owned", 'pod="b"'): "128x20 stale"}),
    (
        "PerdureShardsUnowned",
        {("perdure_shards_owned", f'pod="{pod}"'): "128x20 stale" for pod in "ab"},
    ),
    ("PerdureShardsContested", {("perdure_shards_owned", 'pod="b"'): "128x20 256x9"}),
    ("PerdureStalled", {("perdure_frames_appended_total", ""): "90x30"}),
    ("PerdureGatewayErrors", {(REQUESTS, 'status="503"'): "0+100x30"}),
    ("PerdureOverloaded", {("perdure_requests_refused_total", ""): "0+5x30"}),
    ("PerdureBacklog", {("perdure_invocations_queued", ""): "2000x30"}),
    ("PerdureAgentsParked", {("perdure_agents_parked_total", ""): "1x25 2x4"}),
    ("PerdureAgentsHalted", {("perdure_agents_halted_total", ""): "1x25 2x4"}),
    ("PerdureIndexBehind", {("perdure_oplog_index_lag", ""): "0+1000x30"}),
    ("PerdureRecordStalled", {("perdure_record_stalled", ""): "0x15 1x14"}),
    ("PerdureRecordIndexBehind", {("perdure_record_index_lag", ""): "0+1000x30"}),
    ("PerdureSpansDropped", {("perdure_oplog_spans_dropped_total", ""): "0+1x30"}),
]


def promtool(folder, *args, **files):
    for name, document in files.items():
        (folder / name).write_text(yaml.safe_dump(document))
    run = subprocess.run([programs.promtool(), *args], cwd=folder, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr


def metrics_in(query):
    """What is left of PromQL without its selectors, ranges, groupings, functions and operators."""
    bare = re.sub(r"\{[^}]*\}|\[[^]]*\]|\bby \([^)]*\)", " ", query)
    return set(re.findall(r"\b[a-z_]\w*\b(?!\s*\()", bare)) - {"and", "or", "unless"}


def test_every_metric_that_is_named_is_one_that_a_running_service_reports(new_stack):
    stack = new_stack(env={"PERDURE_METRICS_TOKEN": "scraper"})
    suffixes = {"counter": ["_total"], "histogram": ["_bucket", "_count", "_sum"]}
    reported = {"up"}  # Prometheus adds it.
    for name, port in Home(stack.home).state().ports.items():
        if role_of(name) in SERVICES:
            url, headers = f"http://127.0.0.1:{port}/metrics", {"Authorization": "Bearer scraper"}
            text = httpx.get(url, headers=headers, trust_env=False, timeout=60).text
            for family in text_string_to_metric_families(text):
                reported |= {family.name + suffix for suffix in suffixes.get(family.type, [""])}

    scaling = (MANIFESTS / "components" / "backlog-autoscaling" / "kustomization.yaml").read_text()
    (backlog,) = re.findall(r"metric: \{name: (\w+)\}", scaling)
    for query in (backlog, *QUERIES, *(rule["expr"] for rule in ALERTS.values())):
        assert set() < metrics_in(query) <= reported, query


def test_the_rules_and_the_dashboards_queries_are_promql(tmp_path):
    queries = (query.replace("$__rate_interval", "5m") for query in QUERIES)
    records = [{"record": f"panel_{n}", "expr": query} for n, query in enumerate(queries)]
    dashboard = {"groups": [{"name": "dashboard", "rules": records}]}
    promtool(tmp_path, "check", "rules", "alerts", "dashboard", alerts=RULES, dashboard=dashboard)


def test_each_fault_fires_its_alert_alone_and_a_healthy_cluster_fires_none(tmp_path):
    def case(alert, changes):
        series = [
            {"series": f'{name}{{job="perdure", namespace="n", {labels}}}', "values": values}
            for (name, labels), values in (HEALTHY | changes).items()
        ]
        check = {
            "expr": 'count by (alertname) (ALERTS{alertstate="firing", namespace="n"})',
            "eval_time": "30m",
            "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else [],
        }
        return {"interval": "1m", "input_series": series, "promql_expr_test": [check]}

    assert {alert for alert, _ in FAULTS} == ALERTS.keys()
    cases = {"rule_files": ["alerts"], "tests": [case(*each) for each in [(None, {}), *FAULTS]]}
    promtool(tmp_path, "test", "rules", "cases", alerts=RULES, cases=cases)
