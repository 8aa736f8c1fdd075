import pytest


@pytest.fixture
def write(tmp_path):
    """`write(name, text)` saves a file byte for byte under a temporary folder and gives its path."""

    def save(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return save
