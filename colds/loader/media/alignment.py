"""An image and the mask, depth or flow beside it must show the same view."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from colds.errors import DataError
from colds.loader.media.cells import name_of

if TYPE_CHECKING:
    from colds.loader.media.group import Shot

_ASPECT_TOLERANCE = 1.02


def require_aligned(shots: Sequence[Shot]) -> None:
    labels = [shot for shot in shots if shot.renderer.labels]
    for image in (shot for shot in shots if not shot.renderer.labels):
        height, width, turned = image.renderer.upright(image.header)
        for other in labels:
            other_height, other_width, _ = other.renderer.upright(other.header)
            ratio = height * other_width / (width * other_height)
            if turned and image.renderer.exif is None:
                reason = (
                    f"is turned by its EXIF tag, and nobody can tell whether column {other.name!r} "
                    'was made before or after turning. Set exif="apply" or exif="ignore".'
                )
            elif max(ratio, 1 / ratio) > _ASPECT_TOLERANCE:
                reason = (
                    f"is {height}x{width}, but {name_of(other.file) or 'the file'} in column "
                    f"{other.name!r} is {other_height}x{other_width}, so they cannot show the same "
                    "view. Check that the files belong together, and the image's exif option."
                )
            else:
                continue
            raise DataError(reason, path=name_of(image.file), column=image.name)
