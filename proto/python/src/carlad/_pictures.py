"""Compressed pictures: how a caller asks for them, and their decoding."""

import io
from typing import Literal

from carlad._arguments import whole_number
from carlad.v1.frame_pb2 import (
    PICTURE_FORMAT_JPEG,
    PICTURE_FORMAT_PNG,
    PICTURE_FORMAT_UNSPECIFIED,
    PictureOptions,
)

Format = Literal["jpeg", "png"]

_FORMATS = {
    None: PICTURE_FORMAT_UNSPECIFIED,
    "jpeg": PICTURE_FORMAT_JPEG,
    "png": PICTURE_FORMAT_PNG,
}


def options(format: Format | None, quality: int) -> PictureOptions | None:
    if format is None and not quality:
        return None
    if format not in _FORMATS:
        raise ValueError(f"pictures is {format!r}; give 'jpeg', 'png' or None")
    return PictureOptions(format=_FORMATS[format], jpeg_quality=whole_number("quality", quality))


def bgra(file: bytes | memoryview) -> bytes:
    try:
        from PIL import Image
    except ModuleNotFoundError as error:
        message = "decoding a picture needs Pillow; install carlad as carlad[pictures]"
        raise ModuleNotFoundError(message, name=error.name) from None
    with Image.open(io.BytesIO(file), formats=("JPEG", "PNG")) as picture:
        pixels: bytes = picture.convert("RGBA").tobytes("raw", "BGRA")
    return pixels
