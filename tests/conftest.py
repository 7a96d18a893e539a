import signal

import pytest


@pytest.fixture
def ctrl_c():
    """A process started in the background inherits SIGINT as ignored."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)
