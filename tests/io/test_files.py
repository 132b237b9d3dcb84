import errno
from pathlib import Path

import pytest

from yolo3.io.files import atomic_path


@pytest.mark.parametrize("named", [False, True])
def test_a_failed_write_names_the_real_file_and_keeps_the_old_one(named):
    path = Path("model.onnx")
    path.write_text("old")
    with pytest.raises(OSError) as caught, atomic_path(path) as temporary:
        temporary.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device", str(temporary) if named else None)
    assert caught.value.filename == path and path.read_text() == "old" and list(Path().iterdir()) == [path]
