"""Where data sets keep their labels and their images."""

from pathlib import Path

from yolo3.errors import Yolo3Error, listed
from yolo3.io.files import walk, without_suffix
from yolo3.io.image_sets import IMAGE_SUFFIXES, images_under, result_names

_LABEL_FOLDERS = ("annotations", "labels", "ground-truth")
_IMAGE_FOLDERS = ("jpegimages", "images", "images-optional")


def labels_near(images: Path) -> Path:
    """The labels of an image folder: beside the images, or in a labels folder inside it or next to it."""
    if walk(images, [".xml"]):
        return images
    for candidate in label_places(images):
        if candidate.is_dir():
            return candidate
    stems = set(result_names(images_under(images)))
    if any(without_suffix(file) in stems for file in walk(images, [".txt"])):
        return images
    if len(files := [*images.glob("*.json"), *images.parent.glob("instances*.json")]) == 1:
        return files[0]
    raise Yolo3Error(f"{images}: has no labels beside the images or in an Annotations folder; give --ground-truth")


def label_places(images: Path) -> list[Path]:
    """`JPEGImages` has `Annotations` next to it, and `images/val` has `labels/val`."""
    places = [_child(images, _LABEL_FOLDERS), _child(images.parent, _LABEL_FOLDERS)]
    if images.parent.name.lower() in _IMAGE_FOLDERS and (root := _child(images.parent.parent, _LABEL_FOLDERS)):
        places += [root / images.name, root]
    return [place for place in places if place]


def _child(folder: Path, names: tuple[str, ...]) -> Path | None:
    """The first of these subfolders that exists, in any letter case."""
    spellings = (spelling for name in names for spelling in (name, name.title(), name.replace("jpegi", "JPEGI")))
    return next(filter(Path.is_dir, (folder / spelling for spelling in spellings)), None)


def descend(folder: Path, split: Path | None) -> Path:
    """From the root of a data set to its labels."""
    if inner := _child(folder, _LABEL_FOLDERS):
        return inner
    years = sorted([*folder.glob("VOC*/Annotations"), *folder.glob("VOCdevkit/VOC*/Annotations")])
    if split and len(years) > 1:
        years = [year for year in years if year.parent.resolve() in split.resolve().parents] or years
    if len(years) > 1:
        raise Yolo3Error(f"{folder}: holds {listed(year.parent.name for year in years)}; name one of them")
    return years[0] if years else folder


def image_folder_of(path: Path) -> Path | None:
    folder = (path if path.is_dir() else path.parent).absolute()
    if any(entry.name.lower().endswith(IMAGE_SUFFIXES) for entry in folder.iterdir()):
        return folder
    if folder.parent.name.lower() in _LABEL_FOLDERS and (root := _child(folder.parent.parent, _IMAGE_FOLDERS)):
        return root / folder.name if (root / folder.name).is_dir() else root
    year = (path.stem.rpartition("_")[2],) if path.is_file() else ()  # instances_val2017.json goes with val2017/
    return _child(folder, _IMAGE_FOLDERS) or _child(folder.parent, (*year, *_IMAGE_FOLDERS))
