"""Scales pictures down until they are within every provider's limits."""

import io
import warnings
from typing import NamedTuple

MAX_SIDE = 8_000
MAX_BYTES = 3_700_000  # 5 MB in base64
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP")


class Picture(NamedTuple):
    content: bytes
    remark: str = ""  # tells the judge that the picture was scaled down


def fitted(content: bytes) -> Picture | None:
    """The picture, scaled down if necessary. None if it is too large and cannot be decoded."""
    from PIL import Image, ImageOps

    too_large = len(content) > MAX_BYTES
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(io.BytesIO(content), formats=_FORMATS) as original:
            too_large |= max(original.size) > MAX_SIDE
            if not too_large:
                return Picture(content)
            is_a_photo = original.format == "JPEG"
            upright = ImageOps.exif_transpose(original)
            picture = upright.convert("RGBA" if upright.has_transparency_data else "RGB")
    except Image.DecompressionBombError:
        return None
    except (OSError, ValueError, SyntaxError):  # the provider may still make sense of it
        return None if too_large else Picture(content)
    remark = f" (scaled down from {picture.width} x {picture.height} pixels; what is too small to see is unknown)"
    side = min(MAX_SIDE, max(picture.size))
    while True:
        picture.thumbnail((side, side))
        smaller = io.BytesIO()
        picture.save(smaller, "JPEG" if is_a_photo else "PNG")
        if smaller.tell() <= MAX_BYTES:
            return Picture(smaller.getvalue(), remark)
        side = int(side * 0.9 * (MAX_BYTES / smaller.tell()) ** 0.5)
