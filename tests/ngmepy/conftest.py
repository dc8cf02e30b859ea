import pytest


@pytest.fixture(scope="session")
def reference(shared):
    """The folder of ngme2's recorded output."""
    return shared("reference/ngme")
