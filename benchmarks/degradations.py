"""Degradations of a 250×250 LFW photo, in which the face is about 100 pixels wide.

Each function takes a photo and a random generator, and returns the degraded photo.
"""

import io
from functools import partial

import numpy as np
from PIL import Image, ImageFilter
from scipy.ndimage import uniform_filter1d

BLUR_SIGMA = 6
NOISE_SIGMA = 50
TINY_PHOTO_SIZE = 30  # The face is then about 12 pixels wide.
PIXELATED_PHOTO_SIZE = 50
JPEG_QUALITY = 2
MOTION_LENGTH = 25
SLIGHT_BLUR_SIGMA = 3
LOW_LIGHT_GAIN = 0.25
LOW_LIGHT_NOISE_SIGMA = 10


def blur_photo(photo, rng, sigma=BLUR_SIGMA):
    return photo.filter(ImageFilter.GaussianBlur(sigma))


def add_noise(photo, rng, sigma=NOISE_SIGMA, gain=1.0):
    pixels = np.asarray(photo)
    noisy_pixels = gain * pixels + rng.normal(0, sigma, pixels.shape)
    return Image.fromarray(noisy_pixels.clip(0, 255).astype(np.uint8))


def reduce_resolution(photo, rng, size=TINY_PHOTO_SIZE, resampling=Image.Resampling.BICUBIC):
    thumbnail = photo.resize((size, size), Image.Resampling.LANCZOS)
    return thumbnail.resize(photo.size, resampling)


def compress_photo(photo, rng):
    buffer = io.BytesIO()
    photo.save(buffer, "JPEG", quality=JPEG_QUALITY)
    return Image.open(buffer).convert("RGB")


def add_motion_blur(photo, rng, axis=1):
    return Image.fromarray(uniform_filter1d(np.asarray(photo), MOTION_LENGTH, axis=axis))


DEGRADATIONS = {
    "blurred": blur_photo,
    "noisy": add_noise,
    "tiny": reduce_resolution,
    "compressed": compress_photo,
    "motion-blurred": add_motion_blur,
    "motion-blurred vertically": partial(add_motion_blur, axis=0),
    "dark and noisy": partial(add_noise, sigma=LOW_LIGHT_NOISE_SIGMA, gain=LOW_LIGHT_GAIN),
    "pixelated": partial(reduce_resolution, size=PIXELATED_PHOTO_SIZE, resampling=Image.Resampling.NEAREST),
}
