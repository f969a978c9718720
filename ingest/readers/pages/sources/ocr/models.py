"""Runs RapidOCR's two models: one finds the lines of text in an image, and the other reads one line.

RapidOCR's own pipeline is not used. It gives no exact positions of words, pads each short line to a costly width, and
turns single lines upside down, which makes a 6 of a 9.
"""

import math
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import cv2
import numpy as np
import onnxruntime
from numpy.typing import NDArray
from rapidocr.ch_ppocr_det.utils import DBPostProcess

# An image in shades of grey.
Pixels = NDArray[Any]
# The four corners of a line of text, as x and y, clockwise from the top left.
Corners = NDArray[Any]

# The finder takes images whose sides are multiples of this.
_TILE = 32
_MAX_LINES = 5_000
# The reader takes lines of this height.
_LINE_HEIGHT = 48
_MAX_LINE_WIDTH = 4_800

cv2.setNumThreads(1)


class Character(NamedTuple):
    text: str
    # Roughly its middle, in pixels from the line's left edge.
    x: float
    # From 0 to 1.
    confidence: float


def find_lines(image: Pixels, pixel_count: float) -> list[Corners]:
    """Find the lines of text in a copy that is scaled to so many pixels. Time and memory grow with that number."""
    height, width = image.shape
    scale = math.sqrt(pixel_count / image.size)
    size = [max(round(side * scale / _TILE), 1) * _TILE for side in (width, height)]
    likelihoods = _run("det", _resize(image, *size))
    to_boxes = DBPostProcess(box_thresh=0.5, max_candidates=_MAX_LINES, unclip_ratio=1.6, use_dilation=True)
    return [corners.astype(np.float32) for corners in to_boxes(likelihoods, (height, width))[0]]


def read_line(image: Pixels) -> list[Character]:
    """Read the image of one line. Spaces are characters too."""
    height, width = image.shape
    scaled_width = min(max(round(width * _LINE_HEIGHT / height), 8), _MAX_LINE_WIDTH)
    # For each narrow slice of the line, the likelihood of each character. Index 0 stands for no character.
    slices = _run("rec", _resize(image, scaled_width, _LINE_HEIGHT))[0]
    best = slices.argmax(axis=1)
    return [
        Character(_alphabet()[index], (at + 0.5) * width / len(best), float(slices[at, index]))
        for at, index in enumerate(best)
        if index and (at == 0 or index != best[at - 1])
    ]


def ink_of(image: Pixels) -> Pixels:
    """Return an image that is white where this one is darker than its surroundings, and black elsewhere."""
    return cv2.adaptiveThreshold(image, 255, cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY_INV, 31, 40)


def _resize(image: Pixels, width: int, height: int) -> Pixels:
    method = cv2.INTER_AREA if height < image.shape[0] else cv2.INTER_CUBIC
    return cv2.resize(image, (width, height), interpolation=method)


def _run(model: str, image: Pixels) -> NDArray[Any]:
    """Run a model. It takes a batch of images in three colours, with values from -1 to 1."""
    batch = np.repeat((image.astype(np.float32) / 127.5 - 1)[None, None], 3, axis=1)
    session = _session(model)
    return session.run(None, {session.get_inputs()[0].name: batch})[0]


@cache
def _session(model: str) -> onnxruntime.InferenceSession:
    """Load a model from RapidOCR's package. Nothing is downloaded."""
    options = onnxruntime.SessionOptions()
    # One core, so that the machine's other work goes on.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    path = files("rapidocr") / "models" / f"PP-OCRv6_{model}_small.onnx"
    return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])


@cache
def _alphabet() -> list[str]:
    return ["", *_session("rec").get_modelmeta().custom_metadata_map["character"].splitlines(), " "]
