"""The cache folder, which keeps downloads and compiled code between runs."""

import os
from pathlib import Path


def cache_folder() -> Path:
    import platformdirs

    given = os.environ.get("TRIPLETUNE_CACHE")
    return Path(given or platformdirs.user_cache_dir("tripletune")).expanduser().absolute()
