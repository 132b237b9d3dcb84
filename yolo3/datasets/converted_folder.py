"""Writes converted labels. They are the user's data from then on, so only their own source may replace them."""

from collections import Counter
from collections.abc import Collection
from itertools import islice
from pathlib import Path

from yolo3.datasets.dataset import Dataset
from yolo3.datasets.image_names import loose_stem
from yolo3.datasets.recognition import DRAFTS, unedited_drafts
from yolo3.errors import Yolo3Error, counted, listed
from yolo3.io.files import without_suffix
from yolo3.io.listed_paths import real_paths, relative_path
from yolo3.io.output_folder import Contents, OutputFolder, holds_the_same
from yolo3.io.replacing import require_replaceable

OTHER_IMAGES = "it holds labels that were converted from other images"
_IMAGES_TO_NOTE = 32


def write_converted(
    data: Dataset, output: Path, files: Contents, shared: Collection[str], force: bool, is_one_file: bool = False
) -> list[str]:
    """`shared` are the files that all conversions into this folder add to. Returns the warnings."""
    sources = [f"{source.folder}/{file}" for source in data.sources for file in source.files]
    if clash := set(real_paths(sources)).intersection(real_paths([f"{output}/{name}" for name in files])):
        raise Yolo3Error(f"{min(clash)}: is the source, and would be overwritten; choose another place")
    origin = _origin(data, output, is_one_file)
    folder = OutputFolder(output, "labels", force)
    folder.require_room(list(files), files)
    earlier = {name: entry.origin for name, entry in folder.ours.items() if name not in shared}

    sizes = _image_sizes(data)

    def images_of(name: str) -> dict[str, int]:
        stems = islice(sizes, _IMAGES_TO_NOTE) if is_one_file else [loose_stem(without_suffix(name))]
        return {stem: sizes[stem] for stem in stems if stem in sizes}

    def can_be_made_again(path: Path) -> bool:
        name = path.relative_to(output).as_posix()
        # A file for each image may come from any split of the same labels. One file for all must be the same split.
        is_own = earlier[name] == origin if is_one_file else bool(_places(earlier[name]) & _places(origin))
        is_new_batch = any(sizes.get(stem, size) != size for stem, size in (folder.ours[name].images or {}).items())
        return (is_own and not is_new_batch) or holds_the_same(path, files[name])

    require_replaceable([output / name for name in files if name in earlier], force, can_be_made_again, OTHER_IMAGES)
    folder.write_together(files, lambda name, entry: entry._replace(origin=origin, images=images_of(name)))

    suffixes = {Path(name).suffix for name in files if name not in shared and not is_one_file}
    stale = {name for name in earlier.keys() - files if earlier[name] == origin and Path(name).suffix in suffixes}
    folder.prune(keep=(folder.ours.keys() - stale) if force else folder.ours)
    if not stale:
        return []
    which = f"{counted(len(stale), 'file')} of images that have left the source ({listed(sorted(stale), 3)})"
    return [f"Removed {which}." if force else f"Kept {which}; `force=True` removes them."]


def _image_sizes(data: Dataset) -> dict[str, int]:
    """In bytes, for each name that only one image has. A folder may have been refilled with the next 0001.jpg."""
    stems = list(map(loose_stem, data.table.images))
    counts = Counter(stems)
    return {
        stem: path.stat().st_size
        for stem, path in zip(stems, data.image_paths, strict=True)
        if path and counts[stem] == 1 and path.is_file()
    }


def _origin(data: Dataset, output: Path, is_one_file: bool) -> str:
    """For the ledger. Its first line has the places of the source."""
    places = [source.path for source in data.sources] or [Path(data.table.origin)]
    origin = "\t".join(relative_path(path.resolve(), output.resolve()) for path in places) + f"\n{data.split}"
    if is_one_file:
        origin += "\nin one file"
    drafts = [unedited_drafts(source.folder, source.files) == len(source.files) for source in data.sources]
    return origin + DRAFTS if data.table.format == "detections" or (drafts and all(drafts)) else origin


def _places(origin: str) -> set[str]:
    return set(origin.partition("\n")[0].split("\t"))
