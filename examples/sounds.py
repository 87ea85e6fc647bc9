"""Sound clips as log-mel examples. Needs colds' `audio` extra."""

import colds


def dcase(path, clip_folder):
    """Every example of each clip, `(N, 25, 64)`, with the clip's one-hot label repeated for it."""

    def unclip(batch):
        features, labels = batch
        is_sound = features["clip_valid"]
        return features["clip"][is_sound], labels.repeat(is_sound.sum(axis=1), axis=0)

    return colds.Loader(path, colds.Schema.load("dcase"), root=clip_folder, batch_transform=unclip)
