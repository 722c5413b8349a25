"""Counts what a network's vision tower is given."""

from functools import wraps


def encoded_media(network):
    """Gains an entry for each image or clip that the network encodes. Several can share a pass."""
    encoded = []

    def counting(encode):
        @wraps(encode)
        def counted(*pixels, **options):
            output = encode(*pixels, **options)
            encoded.extend(output.pooler_output)
            return output

        return counted

    for name in ("get_image_features", "get_video_features"):
        if hasattr(network.model, name):
            setattr(network.model, name, counting(getattr(network.model, name)))
    return encoded
