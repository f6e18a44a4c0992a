import pytest

from tests.sources.files.reading import read_paths


@pytest.fixture
def read(tmp_path):
    """Reads texts or bytes as files, with the reader's options as keywords."""

    def read(*contents, suffix=".csv", **options):
        paths = [tmp_path / f"file{number}{suffix}" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_paths(*paths, **options)

    return read
