"""A window for `detect`'s `show`. It uses Tk, because OpenCV's headless build has no windows."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from PIL import Image

log = logging.getLogger(__name__)


@contextmanager
def frame_window() -> Iterator[Callable[[Image.Image], bool] | None]:
    """A function that shows a frame and says whether the window is still wanted, or None if there can be no window."""
    try:
        import tkinter

        from PIL import ImageTk

        root = tkinter.Tk()
    except Exception as error:  # ImportError, or Tk's own error, which cannot be named before the import
        log.warning("There is no display for `show`, so this runs without a window (%s).", error)
        yield None
        return

    view, wanted, times = tkinter.Label(root, borderwidth=0), tkinter.BooleanVar(root, True), deque[float](maxlen=30)
    view.pack()
    root.protocol("WM_DELETE_WINDOW", lambda: wanted.set(False))
    for key in ("q", "<Escape>"):
        root.bind(key, lambda _: wanted.set(False))
    photos = deque[ImageTk.PhotoImage](maxlen=1)  # Tk shows an image only while Python holds it

    def show(drawn: Image.Image) -> bool:
        times.append(time.perf_counter())
        rate = (len(times) - 1) / max(times[-1] - times[0], 1e-6)
        fitted = drawn.copy()
        fitted.thumbnail((root.winfo_screenwidth() * 0.9, root.winfo_screenheight() * 0.85))
        photo = ImageTk.PhotoImage(fitted, master=root)
        view.configure(image=photo, text=f"{rate:.1f} frames a second; q stops", compound="top")
        photos.append(photo)
        root.title(f"yolo3: {rate:.1f} frames a second")
        root.update()
        return wanted.get()

    try:
        yield show
    finally:
        photos.clear()
        root.destroy()
