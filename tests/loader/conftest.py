import cv2
import numpy as np
import pytest

import colds


@pytest.fixture
def pictures(tmp_path):
    """A table of 24 rows and its schema. The top-left pixel of each image is its row number."""
    rng = np.random.default_rng(0)
    for row in range(24):
        image = rng.integers(0, 255, (12, 16, 3), np.uint8)
        image[0, 0] = row
        cv2.imwrite(str(tmp_path / f"{row}.png"), image)
    lines = "".join(f"{row}.png,{row},note {row}\n" for row in range(24))
    (tmp_path / "table.csv").write_text("image,id,note\n" + lines)
    return tmp_path / "table.csv", colds.Schema({"image": colds.Image(), "id": "int64"}, "id")
