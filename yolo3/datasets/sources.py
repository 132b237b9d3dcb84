"""`Source`: where the labels and the images of one part of a data set lie."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from yolo3.datasets.formats import label_format
from yolo3.datasets.formats.record import ReadOptions
from yolo3.datasets.places import image_folders_of, split_folders
from yolo3.io.image_sets import ImageSet
from yolo3.io.listed_paths import plain_path


@dataclass(frozen=True, kw_only=True)
class Source:
    format: str
    folder: Path
    files: Sequence[str]  # below the folder; none for a split that has only images
    split: str = ""
    prefix: str = ""  # goes before its images' names in the whole data set
    images: ImageSet | None = None  # where a list or a data.yaml names them
    class_list: Path | None = None  # likewise
    more_image_folders: tuple[Path, ...] = ()  # tried after those near the labels
    inner_parts: tuple[str, ...] = ()  # the prefixes of other parts that lie below this one
    is_whole: bool = True  # whether `files` are all the label files of its images' folder
    warnings: tuple[str, ...] = ()

    @property
    def path(self) -> Path:
        return self.folder / self.files[0] if self.files and label_format(self.format).file_name else self.folder

    def image_folders(self, options: ReadOptions) -> list[Path]:
        """The likeliest first."""
        if options.images:
            own = split_folders(options.images).get(self.split) or options.images / self.folder.name
            is_part = self.split or self.folder.parent.name.lower() == "labels"
            return [own, options.images] if is_part and own.is_dir() else [options.images]
        near = [*image_folders_of(self.path), *self.more_image_folders]
        if not options.likely_images:
            return near
        likely = plain_path(options.likely_images)
        is_only_part = not self.prefix and not self.inner_parts
        if is_only_part and not any(likely in folder.parents for folder in near[1:]):
            return [likely, *near]
        return [*near, likely]
