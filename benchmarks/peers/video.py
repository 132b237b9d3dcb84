"""An OpenVINO loop that draws with OpenCV and writes H.264 through PyAV: video.py MODEL INPUT OUTPUT PRESET"""

import sys

import av
import cv2
from detect import NAMES, letterbox, load, suppress

SCORE, COLOUR = 0.3, (0, 255, 0)


def main(model: str, source: str, output: str, preset: str) -> None:
    network = load("openvino", model, "tiny", SCORE)
    with av.open(source) as clip, av.open(output, "w") as file:
        video = clip.streams.video[0]
        stream = file.add_stream("libx264", video.average_rate, {"preset": preset})
        stream.codec_context.width, stream.codec_context.height = video.codec_context.width, video.codec_context.height
        for frame in clip.decode(video):
            image = frame.to_ndarray(format="bgr24")
            canvas, scale, offset = letterbox(image)
            corners, scores, classes = suppress(*network(cv2.dnn.blobFromImage(canvas, 1 / 255, swapRB=True)), SCORE)
            boxes = ((corners.reshape(-1, 2, 2) - offset) / scale).astype(int).tolist()
            for (first, last), score, class_id in zip(boxes, scores, classes, strict=True):
                cv2.rectangle(image, first, last, COLOUR, 2)
                cv2.putText(image, f"{NAMES[class_id]} {score:.2f}", first, cv2.FONT_HERSHEY_SIMPLEX, 0.8, COLOUR, 2)
            file.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
        file.mux(stream.encode(None))


if __name__ == "__main__":
    main(*sys.argv[1:])
