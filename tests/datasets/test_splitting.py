import shutil
from pathlib import Path

import numpy as np
import pytest
from support import table, voc_xml, write_files, write_images

from yolo3 import Dataset, load_dataset
from yolo3.datasets.splitting import split_dataset


@pytest.mark.parametrize("seed", range(5))
def test_every_image_is_in_one_split_and_every_class_is_shared_out(seed):
    random = np.random.default_rng(seed)
    frequencies = {"common": 300, "usual": 100, "rare": 10, "rarest": 3}
    rows = [(f"{i:03}", name, [0, 0, 9, 9]) for name, n in frequencies.items() for i in random.choice(400, n, False)]
    data = Dataset.from_table(table(rows, [f"{i:03}" for i in range(400)], list(frequencies)))
    splits = split_dataset(data, 0.2, 0.1, seed)
    assert sorted(np.concatenate(list(splits.values()))) == list(range(400))
    for images, share in zip(splits.values(), (0.7, 0.2, 0.1), strict=True):
        counts = np.bincount(data.keep_images(images).table.class_ids, minlength=4)
        assert len(images) == round(400 * share) and counts.min() >= 1
        assert np.abs(counts - share * np.array(list(frequencies.values()))).max() <= 3
    assert np.array_equal(splits["val"], split_dataset(data, 0.2, 0.1, seed)["val"])
    assert not np.array_equal(splits["val"], split_dataset(data, 0.2, 0.1, seed + 1)["val"])


@pytest.mark.parametrize("output", ["lists", "set"])
@pytest.mark.parametrize("labels", ["voc", "yolo", "coco"])
def test_the_lists_serve_as_a_data_set_and_keep_copies_together(cli, labels, output):
    names = [f"{n}" for n in range(10)] + [f"{n}_jpg.rf.{copy * 32}" for n in range(5) for copy in "ab"]
    write_images(*(f"set/images/{name}.jpg" for name in names))
    for n in range(10):
        shutil.copy(f"set/images/{n}.jpg", f"set/images/{n}_copy.jpg")
    files = sorted(Path("set/images").iterdir())
    write_files(Path("xml"), {f"{file.stem}.xml": voc_xml(("dog", 1, 1, 9, 9)) for file in files})
    cli("labels", "convert", "xml", "set/labels", "--to", labels)
    for _ in range(2):
        cli("labels", "split", "set", "--output", output, "--val", 0.2, "--test", 0.2)
    assert sorted(Path("set/images").iterdir()) == files

    Path("moved").mkdir()
    for folder in {"set", output}:
        Path(folder).rename(f"moved/{folder}")
    data = load_dataset(f"moved/{output}/data.yaml")
    originals = [
        {name.partition("_")[0] + "rf" * (".rf." in name) for name in data[split].table.images} for split in data.splits
    ]
    assert [len(data[split]) for split in data.splits] == [18, 6, 6] and list(map(len, originals)) == [9, 3, 3]
    assert data.class_names == ["dog"] and "0 problems" in cli("labels", "check", f"moved/{output}").out
    assert len(load_dataset("moved/set/labels", split=f"moved/{output}/val.txt")) == 6


def test_a_users_own_lists_are_not_replaced(cli):
    write_files(Path("set"), {"a.xml": voc_xml(), "b.xml": voc_xml(), "train.txt": "a"})
    assert "not written by yolo3" in cli("labels", "split", "set", "--output", "set", "--test", 0, status=1).err
    assert "too few for 3 splits" in cli("labels", "split", "set", "--output", "lists", status=1).err
