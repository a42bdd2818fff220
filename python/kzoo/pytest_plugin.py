"""The pytest plug-in: the fixture `kzoo`, the mark `kzoo_cases`, and a summary of the results."""

from __future__ import annotations

import importlib
import os
from collections.abc import Callable, Iterable
from typing import Any

import pytest

from .call import api
from .call.result import NoPass, Result

PROPERTY = "kzoo"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("kzoo")
    group.addoption("--kzoo-db", metavar="FILE", help="store kzoo's results in this database")
    group.addoption("--kzoo-label", metavar="TEXT", default="default", help="under this label")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "kzoo_cases(**lists): runs the test for each combination of the lists' values"
    )
    config.pluginmanager.register(Summary())


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """A test's own mark overrides those of its class and its module, name by name."""
    lists: dict[str, Any] = {}
    for mark in metafunc.definition.iter_markers("kzoo_cases"):
        if mark.args:
            pytest.fail("kzoo_cases takes lists by name, such as rows=[1, 8]", pytrace=False)
        is_own = mark in metafunc.definition.own_markers
        for name, values in mark.kwargs.items():
            if is_own or name in metafunc.fixturenames:
                lists.setdefault(name, values)
    for name, values in lists.items():
        is_list = isinstance(values, Iterable) and not isinstance(values, str)
        values = list(values) if is_list else [values]
        if not values:
            pytest.fail(f"kzoo_cases has no values for `{name}`", pytrace=False)
        texts = (getattr(value, "__name__", str(value).removeprefix("torch.")) for value in values)
        metafunc.parametrize(name, values, ids=[f"{name}={text}" for text in texts])


class Fixture:
    """Stands for the package, whose name it hides within a test."""

    def __init__(self, request: pytest.FixtureRequest) -> None:
        config = request.config
        db = config.getoption("--kzoo-db")
        self.defaults = {
            "db": db and os.path.join(config.invocation_params.dir, db),
            "label": config.getoption("--kzoo-label"),
        }
        self.properties = request.node.user_properties

    def check(self, *arguments: Any, **keywords: Any) -> Result:
        __tracebackhide__ = True
        return self.call(api.check, arguments, keywords)

    def bench(self, *arguments: Any, **keywords: Any) -> Result:
        __tracebackhide__ = True
        return self.call(api.bench, arguments, keywords)

    def call(self, function: Callable[..., Result], arguments: Any, keywords: Any) -> Result:
        __tracebackhide__ = True
        try:
            result = function(*arguments, **{**self.defaults, **keywords})
        except NoPass as failure:
            self.properties.append((PROPERTY, repr(failure.result)))
            raise
        self.properties.append((PROPERTY, repr(result)))
        if result.median_us is not None:
            self.properties.append((f"{PROPERTY}_median_us", result.median_us))
        return result

    def __getattr__(self, name: str) -> Any:
        return getattr(importlib.import_module("kzoo"), name)


@pytest.fixture
def kzoo(request: pytest.FixtureRequest) -> Fixture:
    """kzoo.check and kzoo.bench, which store their results if --kzoo-db is given."""
    return Fixture(request)


class Summary:
    """Results travel in the tests' reports, so that they come from pytest-xdist's processes too."""

    def __init__(self) -> None:
        self.reports: list[pytest.TestReport] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call":
            self.reports.append(report)

    def pytest_terminal_summary(self, terminalreporter: Any, config: pytest.Config) -> None:
        """Shows the benchmarks, and with -v the checks too."""
        shown = [
            str(text)
            for report in self.reports
            if config.getoption("verbose") > 0
            or f"{PROPERTY}_median_us" in dict(report.user_properties)
            for name, text in report.user_properties
            if name == PROPERTY
        ]
        if shown:
            terminalreporter.section("kzoo")
            terminalreporter.line("\n".join(shown))
