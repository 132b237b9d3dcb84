import pytest

from yolo3 import Yolo3Error
from yolo3.io.class_lists import read_class_names
from yolo3.structures.class_names import pair_classes


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        (["motorcycle", "TV", "potted_plant"], ["pottedplant", "tvmonitor", "motorbike"], [2, 1, 0]),
        (["a", "A"], ["A", "a"], [1, 0]),
        (["A", "a"], ["A"], [0, -1]),
        (["DOG"], ["Dog", "dog"], [-1]),
        (["A_b", "a_b"], ["a b", "A b"], [1, 0]),
    ],
)
def test_spellings_pair_only_where_unambiguous(ours, theirs, expected):
    assert pair_classes(ours, theirs) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_class_lists_as_editors_save_them(tmp_path, encoding):
    (tmp_path / "c.txt").write_bytes("猫 \r\n\r\n\ttraffic light\r\n\r\n".encode(encoding))
    assert read_class_names(tmp_path / "c.txt") == ("猫", "traffic light")


def test_a_local_encoding_is_asked_for(tmp_path):
    (tmp_path / "c.txt").write_bytes("红灯\n".encode("gbk"))
    with pytest.raises(Yolo3Error, match="`encoding`"):
        read_class_names(tmp_path / "c.txt")
    assert read_class_names(tmp_path / "c.txt", "gbk") == ("红灯",)


def test_yaml_names_stay_text(tmp_path):
    (tmp_path / "data.yaml").write_text("names:\n  1: no\n  0: 7\n")
    assert read_class_names(tmp_path / "data.yaml") == ("7", "no")
