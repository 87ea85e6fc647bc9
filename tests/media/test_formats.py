import io
import struct
import zlib

import cv2
import imagecodecs
import numpy as np
import PIL.Image
import PIL.ImageOps
import png
import pytest
import tifffile
from numpy.testing import assert_array_equal

from colds import DataError, Depth, Flow, Image, Mask
from colds.loader.media import MediaColumns
from tests.pictures import batch_of, flo, noise, npy, run, saved, scene, tiff


@pytest.fixture(autouse=True)
def silence(capfd, caplog, request):
    yield
    if "damage" not in request.node.name:
        assert capfd.readouterr().err == ""
        assert not caplog.get_records("call")


def test_pngsuite_equals_pypng_at_full_depth(data):
    paths = sorted((data / "pngsuite").glob("*.png"))
    assert len(paths) == 161
    for path in paths:
        content = path.read_bytes()
        width, height, rows, info = png.Reader(bytes=content).read()
        stored = np.array(list(rows)).reshape(height, width, -1)
        bands = stored[..., :-1] if info["alpha"] else stored
        if "palette" in info and stored.shape[2] == 1:
            expected = np.array([colour[:3] for colour in info["palette"]])[stored[..., 0]]
        else:
            expected = bands * max(1, 255 // (2 ** info["bitdepth"] - 1))
        image = Image().decode_file(content)
        assert image.dtype == (np.uint16 if info["bitdepth"] == 16 else np.uint8), path.name
        assert_array_equal(image, np.broadcast_to(expected, (height, width, 3)), path.name)
        stacked = batch_of({"x": Image()}, {"x": [content] * 8})["x"]
        assert_array_equal(stacked, [image] * 8, path.name, strict=True)
        if stored.shape[2] == 1:
            assert_array_equal(Mask().decode_file(content), stored, path.name)


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize("bands", [1, 3, 4])
@pytest.mark.parametrize("row_filter", ["NONE", "SUB", "UP", "AVG", "PAETH"])
def test_large_png_under_every_filter(dtype, bands, row_filter):
    values = noise(130, 131, bands, dtype=dtype)
    as_bgr = values[..., [2, 1, 0, 3][:bands]] if bands > 1 else values
    flags = [cv2.IMWRITE_PNG_FILTER, getattr(cv2, f"IMWRITE_PNG_FILTER_{row_filter}")]
    content = cv2.imencode(".png", as_bgr, flags)[1].tobytes()
    assert_array_equal(Image(channels=bands).decode_file(content), values, strict=True)


@pytest.mark.parametrize("damage", ["none", "bit", "short", "filter"])
def test_damage_among_small_pngs_stays_in_its_row(damage):
    images = noise(10, 5, 6, 3) // 64 + scene(5, 6)
    files = [bytearray(saved(image)) for image in images]
    if damage == "bit":
        files[4][60] ^= 1
    elif damage != "none":
        body = b"IDAT" + zlib.compress(bytes(19 * 4) if damage == "short" else b"\7" * 19 * 5)
        files[4][33:-12] = (len(body) - 4).to_bytes(4) + body + zlib.crc32(body).to_bytes(4)
    batch = run(MediaColumns({"x": Image()}), {"x": files})
    assert list(batch.errors) == ([] if damage == "none" else [4])
    images[list(batch.errors)] = 0
    assert_array_equal(batch.arrays()["x"], images)


def test_large_palette_png_gives_indices_or_colours():
    image = PIL.Image.fromarray(scene(150, 160)).quantize(40)
    assert_array_equal(Mask().decode_file(saved(image))[..., 0], image)
    assert_array_equal(Image().decode_file(saved(image)), image.convert("RGB"))


@pytest.mark.parametrize("bits", [1, 2, 4])
@pytest.mark.parametrize("width", [128, 131])
def test_large_png_of_few_bits(bits, width):
    ids = noise(130, width)[..., None] >> 8 - bits
    greys = io.BytesIO()
    png.Writer(width, 130, greyscale=True, bitdepth=bits).write(greys, ids[..., 0])
    assert_array_equal(Mask().decode_file(greys.getvalue()), ids)
    grey = Image(channels=1).decode_file(greys.getvalue())
    assert_array_equal(grey, ids * (255 // (2**bits - 1)))


@pytest.mark.parametrize("dtype", ["<u1", "<u2", ">u2"])
@pytest.mark.parametrize("bands", [1, 3])
@pytest.mark.parametrize(("compression", "predictor"), [("lzw", 1), ("lzw", 2), ("packbits", 1)])
def test_compressed_strips_keep_every_value(dtype, bands, compression, predictor):
    values = np.random.default_rng(0).integers(np.iinfo(dtype).max, size=(21, 30, bands))
    upside_down, unknown = (274, "H", 1, 3), (65000, "s", 0, "private")
    content = tiff(
        values.astype(dtype).squeeze(), compression=compression, predictor=predictor,
        rowsperstrip=4, extratags=[upside_down, unknown],
    )  # fmt: skip
    assert_array_equal(Image(channels=bands).decode_file(content), values[::-1, ::-1])


def test_png_with_a_bad_profile_decodes_quietly():
    content = saved(scene(8, 8), icc_profile=b"not a profile")
    assert_array_equal(Image().decode_file(content), scene(8, 8))


@pytest.mark.parametrize("size", [224, 64])
def test_real_photos_are_upright_and_close_to_pillow(data, size):
    paths = [*data.glob("exif/*.jpg"), *data.glob("photos/camera/*.jpg")]
    assert len(paths) == 12
    for path in paths:
        with PIL.Image.open(path) as file:
            upright = PIL.ImageOps.exif_transpose(file).convert("RGB")
        expected = np.asarray(upright.resize((size, size), PIL.Image.Resampling.BILINEAR))
        assert cv2.PSNR(Image(size=size).decode_file(path.read_bytes()), expected) > 40, path


@pytest.mark.parametrize("format", ["jpeg", "png", "webp", "tiff"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_followed_or_ignored(format, orientation):
    plain = np.asarray(PIL.Image.open(io.BytesIO(saved(scene(21, 34), format))))
    content = saved(scene(21, 34), format, orientation)
    upright = np.asarray(PIL.ImageOps.exif_transpose(PIL.Image.open(io.BytesIO(content))))
    assert_array_equal(Image().decode_file(content), upright)
    assert_array_equal(Image(exif="ignore").decode_file(content), plain)
    cropped = Image(size=(24, 25), fit="crop_or_pad")
    assert_array_equal(cropped.decode_file(content), cropped.decode_file(upright))


def test_cells_keep_every_value(data):
    def read(name):
        with PIL.Image.open(data / "cells" / name) as file:
            return (data / "cells" / name).read_bytes(), np.asarray(file)

    for name in ("bbbc039/image.tif", "dsb2018/img2d.tif"):
        content, expected = read(name)
        assert_array_equal(Image(channels=1).decode_file(content)[..., 0], expected, strict=True)
    content, expected = read("dsb2018/mask2d.tif")
    assert_array_equal(Mask().decode_file(content)[..., 0], expected)
    content, one_hot = read("bbbc039/label.png")
    with pytest.raises(DataError, match="colors="):
        Mask().decode_file(content)
    colors = np.eye(3, dtype=int) * one_hot.max()
    assert_array_equal(Mask(colors=colors).decode_file(content)[..., 0], one_hot.argmax(2))


def test_real_depth_is_exact_and_resizing_invents_nothing(data):
    for line in (data / "rgbd/pairs.txt").read_text().splitlines():
        path = data / "rgbd" / line.split()[1]
        with PIL.Image.open(path) as file:
            stored, small = np.asarray(file), file.resize((74, 55), PIL.Image.Resampling.NEAREST)
        assert_array_equal(Depth().decode_file(path.read_bytes())[..., 0], stored, strict=True)
        assert_array_equal(Depth(size=(55, 74)).decode_file(path.read_bytes())[..., 0], small)


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
@pytest.mark.parametrize("progressive", [False, True])
def test_jpeg_equals_pillow(mode, progressive):
    image = PIL.Image.fromarray(scene(40, 56)).convert(mode)
    content = saved(image, "jpeg", progressive=progressive)
    expected = PIL.Image.open(io.BytesIO(content))
    for channels, shown in ((3, "RGB"), (1, "L")):
        decoded = Image(channels=channels).decode_file(content).squeeze()
        assert cv2.PSNR(decoded, np.asarray(expected.convert(shown))) > 45


@pytest.mark.parametrize("subsampling", ["411", "440", "420", "422"])
def test_jpeg_chroma_layouts(subsampling):
    content = imagecodecs.jpeg8_encode(scene(130, 150), subsampling=subsampling)
    assert_array_equal(Image().decode_file(content), PIL.Image.open(io.BytesIO(content)))


def test_jpeg_with_three_luma_blocks_to_one_of_chroma():
    """No encoder at hand writes this, so the one unit is spelled in the standard Huffman codes."""
    plain = saved(scene(8, 24), "jpeg", subsampling=0)
    header = plain[: plain.index(b"\xff\xda") + 14].replace(b"\3\1\x11\0", b"\3\1\x31\0")
    bits = "001010" * 3 + "0000" + "1111011111" + "00" + "111111"
    content = header + int(bits, 2).to_bytes(5) + b"\xff\xd9"
    image = Image().decode_file(content)
    assert_array_equal(image, PIL.Image.open(io.BytesIO(content)))
    assert image[0, 0, 0] > 170


JPEG = saved(scene(96, 128) // 2 + noise(96, 128, 3) // 4, "jpeg")
QUIRKS = {
    "trailing bytes": JPEG + b"camera data" * 9,
    "padding before the end": JPEG[:-2] + bytes(60) + JPEG[-2:],
    "junk between segments": JPEG[:20] + b"junk" + JPEG[20:],
    "unknown JFIF version": JPEG[:11] + b"\x02" + JPEG[12:],
    "zeros for the scan's range": JPEG.replace(b"\x11\0\x3f\0", b"\x11\0\0\0"),
    "broken EXIF": JPEG[:2] + b"\xff\xe1\x00\x10Exif\0\0II*\0\xff\xff\xff\x7f" + JPEG[2:],
}


@pytest.mark.parametrize("quirk", QUIRKS)
def test_jpeg_quirks_leave_the_pixels_whole(quirk):
    assert_array_equal(Image().decode_file(QUIRKS[quirk]), Image().decode_file(JPEG))


@pytest.mark.parametrize("quirk", [None, "junk between segments", "unknown JFIF version"])
@pytest.mark.parametrize("zeros", [0, 9000])
@pytest.mark.parametrize("end", [b"", b"\xff\xd9"])
def test_cut_jpeg_is_never_grey(quirk, zeros, end):
    content, tail = QUIRKS.get(quirk, JPEG), bytes(zeros) + end
    with pytest.raises(DataError, match="damaged or cut JPEG"):
        Image(size=32).decode_file(content[: len(content) // 2] + tail)


WHOLE = {
    "jpeg": JPEG,
    "small png": saved(noise(20, 20, 3)),
    "large png": saved(noise(140, 140, 3)),
    "tiff": tiff(noise(40, 40)),
    "deflated tiff": saved(noise(40, 40), "tiff", compression="tiff_deflate"),
    "lzw tiff": tiff(noise(40, 40), compression="lzw", rowsperstrip=8),
    "sized tiff": Image().presize(JPEG),
    "webp": saved(noise(40, 40, 3), "webp"),
    "bmp": saved(noise(40, 40, 3), "bmp"),
    "gif": saved(noise(40, 40), "gif"),
    "ppm": saved(noise(40, 40, 3), "ppm"),
    "npy": npy(noise(40, 40)),
}


@pytest.mark.parametrize("name", WHOLE)
def test_damage_by_cutting_is_an_error(name):
    content = WHOLE[name]
    for length in (0, 1, 3, 9, 20, 40, len(content) // 3, len(content) * 4 // 5):
        with pytest.raises(DataError):
            Image().decode_file(content[:length])


@pytest.mark.parametrize("name", WHOLE)
def test_damage_anywhere_is_an_error_or_an_image(name):
    """Formats with checksums must notice; none may raise anything else."""
    rng, content = np.random.default_rng(0), WHOLE[name]
    expected = Image().decode_file(content)
    for at in [*range(0, 200, 3), *rng.integers(len(content), size=30)]:
        changed = bytearray(content)
        changed[at] ^= int(rng.integers(1, 256))
        try:
            decoded = Image(max_pixels=1 << 20).decode_file(bytes(changed))
        except DataError:
            continue
        assert "png" not in name or np.array_equal(decoded, expected)


def test_other_content_is_named():
    with pytest.raises(DataError, match="not an image.*<!DOCTYPE"):
        Image().decode_file(b"<!DOCTYPE html><title>404</title>")


def test_pixel_limit_is_checked_from_the_header():
    header = b"IHDR" + struct.pack(">II", 60_000, 60_000) + WHOLE["small png"][24:29]
    bomb = b"".join([WHOLE["small png"][:12], header, zlib.crc32(header).to_bytes(4)])
    with pytest.raises(DataError, match="max_pixels=3600000000"):
        Image().decode_file(bomb + WHOLE["small png"][33:])
    for content in WHOLE.values():
        with pytest.raises(DataError, match="over the limit of 399"):
            Image(max_pixels=399).decode_file(content)
    assert Image(max_pixels=400).decode_file(WHOLE["small png"]).shape == (20, 20, 3)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "float32"])
@pytest.mark.parametrize("bands", [2, 3, 4, 13])
@pytest.mark.parametrize("planar", [False, True])
def test_tiff_bands(dtype, bands, planar):
    values = noise(9, 11, bands, dtype="uint16").astype(dtype)
    stored, config = (values.transpose(2, 0, 1), "separate") if planar else (values, "contig")
    content = tiff(stored, photometric="minisblack", planarconfig=config, byteorder=">")
    assert_array_equal(Image(channels=bands).decode_file(content), values, strict=True)
    assert Image(channels=bands, size=(4, 5)).decode_file(content).shape == (4, 5, bands)
    if bands != 3:
        with pytest.raises(DataError, match=f"channels={bands}"):
            Image().decode_file(content)


@pytest.mark.parametrize("compression", ["lzw", "zlib", "zstd", "packbits"])
def test_compressed_tiled_tiff(compression):
    values = noise(40, 50, dtype="uint16")
    content = tiff(values, compression=compression, tile=(16, 16))
    assert_array_equal(Depth().decode_file(content)[..., 0], values)


@pytest.mark.parametrize("format", ["tiff", "png", "bmp", "webp", "gif"])
@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA", "CMYK"])
def test_modes_equal_pillow(format, mode):
    if (mode == "CMYK" and format != "tiff") or (mode, format) == ("LA", "bmp"):
        return
    image = PIL.Image.fromarray(np.dstack([scene(12, 17), noise(12, 17) | 128])).convert(mode)
    content = saved(image, format)
    expected = PIL.Image.open(io.BytesIO(content)).convert("RGBA").convert("RGB")
    assert_array_equal(Image().decode_file(content), expected)


def test_tiff_pages():
    with pytest.raises(DataError, match="5 pages.*sequence"):
        Image().decode_file(tiff(noise(5, 8, 8)))
    with pytest.raises(DataError, match="5 pages"):
        Image().decode_file(tiff(noise(5, 8, 8), imagej=True, truncate=True))
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        writer.write(noise(8, 8))
        writer.write(noise(4, 4), subfiletype=1)
    assert_array_equal(Depth().decode_file(file.getvalue())[..., 0], noise(8, 8))


@pytest.mark.parametrize("format", ["gif", "webp", "png"])
def test_animations_are_refused(format):
    more = [PIL.Image.fromarray(noise(8, 8, 3, seed=1))]
    with pytest.raises(DataError, match="2 pages or frames"):
        Image().decode_file(saved(noise(8, 8, 3), format, save_all=True, append_images=more))


def test_pnm():
    deep = noise(5, 7, dtype="uint16")
    assert_array_equal(Depth().decode_file(saved(deep, "ppm"))[..., 0], deep, strict=True)
    assert_array_equal(Image().decode_file(saved(scene(5, 7), "ppm")), scene(5, 7))
    floats = deep.astype(np.float32) / 7
    assert_array_equal(Depth().decode_file(saved(floats, "ppm"))[..., 0], floats)
    text = b"P2\r\n# classes\r\n3 1\r\n3\r\n0 1 3\r\n"
    assert Mask().decode_file(text).ravel().tolist() == [0, 1, 3]
    assert Image(channels=1).decode_file(text).ravel().tolist() == [0, 85, 255]
    assert Mask().decode_file(b"P5 2 1 255\n\n ").ravel().tolist() == [10, 32]


def test_npy():
    values = np.asfortranarray(noise(4, 6) / 3).astype(">f8")
    assert_array_equal(Depth().decode_file(npy(values))[..., 0], values)
    for wrong in (np.array([{}], object), np.zeros(5), np.zeros((0, 4)), np.full((2, 2), "a")):
        with pytest.raises(DataError):
            Depth().decode_file(npy(wrong))


def test_flow_files():
    flow = noise(4, 5, 2).astype(np.float32) / 4 - 30
    kitti = np.dstack([np.ones((4, 5)), flow[..., ::-1] * 64 + 32768]).astype(np.uint16)
    kitti[1, 2], middlebury, expected = 0, flow.copy(), flow.copy()
    middlebury[1, 2, 0], expected[1, 2] = 1e10, np.nan
    for content in (cv2.imencode(".png", kitti)[1].tobytes(), flo(middlebury), npy(expected)):
        assert_array_equal(Flow().decode_file(content), expected, strict=True)
    with pytest.raises(DataError, match="not flow"):
        Flow().decode_file(saved(scene(4, 5)))


def test_flow_formats_keep_the_same_pixels():
    stored = np.random.default_rng(0).integers(1, 65535, (48, 64, 3), np.uint16)
    vectors = (stored[..., :2] - np.float32(32768)) / 64
    for size in ((16, 21), (30, 70), (18, 24)):
        kitti = Flow(size=size).decode_file(imagecodecs.png_encode(stored))
        assert_array_equal(kitti, Flow(size=size).decode_file(flo(vectors)))
