import pytest


@pytest.fixture(autouse=True)
def no_worker_ahead_of_time(monkeypatch):
    """Most of these tests never need one, and its imports take seconds. A fit still starts a worker."""
    monkeypatch.setattr("baserate.engine.workers.pool.Pool.start", lambda self: None)
