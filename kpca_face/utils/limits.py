"""Size limits on input. Each is far above realistic use, and is checked before memory is allocated."""

from kpca_face.errors import UserError

MAX_PIXELS_PER_IMAGE = 80_000_000  # as decoded: a larger JPEG is decoded at a reduced scale
MAX_JPEG_BUFFER_BYTES = 1_300_000_000  # A progressive JPEG of 200 megapixels needs up to 1.2 GB.
MAX_IMAGES = 1_000_000
MAX_PIXELS_PER_DATASET = 4_000_000_000
MAX_UNPACKED_BYTES = 8_000_000_000  # of an archive, or of the arrays in a .npz or .mat file
MAX_IMAGE_FILE_BYTES = 1_000_000_000
MAX_CONFIG_BYTES = 1_000_000
MAX_CONFIG_DEPTH = 20
MAX_CONFIG_VALUES = 50_000  # with aliases expanded
MAX_EXPRESSION_LENGTH = 4_000
MAX_GRID_POINTS = 10_000
MAX_TRIALS = 1_000  # of a search over a range
MAX_COUNT = 10**9  # of images or components in a config
MAX_SPLITS = 100_000
MAX_SPLIT_ROWS = 200_000_000  # splits × images
MAX_SCORES = 200_000_000  # kept in memory for ROC curves
MAX_RESULT_ROWS = 10_000_000


def enforce_limit(description: str, amount: int, limit: int, remedy: str) -> None:
    """Raise UserError if `amount` exceeds `limit`. The message starts with `description` and ends with `remedy`."""
    if amount > limit:
        raise UserError(f"{description}: {amount:,} is past the limit of {limit:,}. {remedy}")
