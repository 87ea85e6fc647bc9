"""Images that belong together: before and after retouching, and two frames with their flow."""

import colds


def hdrnet(filelist):
    """One crop, flip and turn for the input, its small copy and the output.

    Each file is divided by its own white level, so 8-bit and 16-bit files can be mixed.
    """
    augment = [colds.RandomCrop(512), colds.RandomFlip(vertical=True), colds.RandomRotate90()]
    return colds.Loader(filelist, colds.Schema.load("hdrnet"), 16, shuffle=True, augment=augment)


def kitti_flow(folder):
    """Two frames from 0 to 1 and their flow, paired by id. A missing partner is an error."""
    table = colds.scan_folder(
        folder,
        first="image_2/{id}_10.png",
        second="image_2/{id}_11.png",
        flow="flow_occ/{id}_10.png",
    )
    return colds.Loader(table, colds.Schema.load("kitti-flow"), batch_size=4)
