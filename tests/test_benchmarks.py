"""The benchmarks take too long to run here, but a renamed function must not break them unseen."""

from importlib import import_module

import pytest

from benchmarks.__main__ import TOPICS


@pytest.mark.parametrize("topic", TOPICS)
def test_each_topic_loads(topic):
    assert callable(import_module(f"benchmarks.{topic}").run)
