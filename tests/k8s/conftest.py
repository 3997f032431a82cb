"""These tests need the cluster that `python -m tests.k8s` starts, and run by `make k8s-test`."""

import os
from pathlib import Path

import pytest

from tests.k8s import nodes
from tests.k8s.installation import Installation


@pytest.fixture(scope="session")
def node():
    if Path(os.environ.get("KUBECONFIG", "")) != nodes.STATE / "kubeconfig":
        pytest.exit("These tests delete pods, so they run only in their own cluster: make k8s-test")
    return nodes.choose()


@pytest.fixture(scope="session")
def dev(node):
    installation = Installation(node)
    installation.install("dev")
    return installation


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    try:
        return (yield)
    except BaseException:
        print(item.funcargs["installation"].describe())
        raise
