"""Detects in a pool of workers, and prints whether they agree with their parent, or else their error."""

import multiprocessing
import sys

from yolo3 import YOLO, Yolo3Error

method, model, engine, image = sys.argv[1:]


def inherited(path):
    return yolo.detect(path)


def made_anew(path):
    global yolo
    yolo = YOLO(model, score=0.1, engine=engine)
    return yolo.detect(path)


if __name__ == "__main__":
    yolo = YOLO(model, score=0.1, engine=engine)
    expected = yolo.detect(image).boxes.tolist()
    with multiprocessing.get_context(method).Pool(2) as pool:
        for function in [yolo.detect] + [inherited, made_anew] * (method == "fork"):
            try:
                print([found.boxes.tolist() for found in pool.map(function, [image] * 4)] == [expected] * 4 != [[]] * 4)
            except Yolo3Error as error:
                print(error)
