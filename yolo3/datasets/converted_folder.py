"""Writes converted labels. They are the user's data from then on, so only their own source may replace them."""

from collections.abc import Collection
from pathlib import Path

from yolo3.datasets.dataset import Dataset
from yolo3.datasets.recognition import DRAFTS, unedited_drafts
from yolo3.errors import Yolo3Error, counted, listed
from yolo3.io.listed_paths import real_paths, relative_path
from yolo3.io.output_folder import Contents, OutputFolder, holds_the_same
from yolo3.io.replacing import require_replaceable

OTHER_IMAGES = "it holds labels that were converted from other images"


def write_converted(
    data: Dataset, output: Path, files: Contents, shared: Collection[str], force: bool, is_one_file: bool = False
) -> list[str]:
    """`shared` are the files that all conversions into this folder add to. Returns the warnings."""
    sources = [f"{source.folder}/{file}" for source in data.sources for file in source.files]
    if clash := set(real_paths(sources)).intersection(real_paths([f"{output}/{name}" for name in files])):
        raise Yolo3Error(f"{min(clash)}: is the source, and would be overwritten; choose another place")

    paths = [source.path for source in data.sources] or [Path(data.table.origin)]
    labels = ", ".join(relative_path(path, output) for path in paths)
    origin = f"{labels}\n{data.split}" + "\nin one file" * is_one_file
    if all(unedited_drafts(source.folder, source.files) == len(source.files) for source in data.sources):
        origin += DRAFTS * bool(data.sources or data.table.format == "detections")
    folder = OutputFolder(output, "labels", force)
    folder.require_room(list(files), files)

    def is_own(earlier: str) -> bool:
        """A file for each image may come from any split of the same labels. One file for all must be the same split."""
        return (
            earlier == origin
            if is_one_file
            else not set(earlier.partition("\n")[0].split(", ")).isdisjoint(labels.split(", "))
        )

    others = {
        output / name: name
        for name in files
        if name in folder.ours and name not in shared and not is_own(folder.ours[name].origin)
    }
    require_replaceable(others, force, lambda path: holds_the_same(path, files[others[path]]), OTHER_IMAGES)
    folder.write_together(files, origin)

    suffixes = {Path(name).suffix for name in files if name not in shared}
    stale = {
        name
        for name, entry in folder.ours.items()
        if entry.origin == origin and name not in files and name not in shared
    }
    stale = set() if is_one_file else {name for name in stale if Path(name).suffix in suffixes}
    folder.prune(keep=folder.ours.keys() - stale if force else folder.ours)
    if not stale:
        return []
    which = f"{counted(len(stale), 'file')} of images that have left the source ({listed(sorted(stale), 3)})"
    return [f"Removed {which}." if force else f"Kept {which}; --force removes them."]
