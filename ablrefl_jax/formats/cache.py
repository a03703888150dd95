"""The folder for what can be fetched or computed again."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import platformdirs

from ablrefl_jax.errors import InputError

RETRIES = 2


def cache_folder() -> Path:
    return Path(os.environ.get("ABLREFL_CACHE") or platformdirs.user_cache_dir("ablrefl"))


def download(url: str, name: str, is_sound: Callable[[Path], bool]) -> Path:
    """The cached file `name`, fetched from `url` the first time. Only a sound file is kept."""
    path = cache_folder() / name
    if path.exists():
        return path
    import pooch  # with requests, it would slow every other start

    def fetch_and_verify(url: str, partial: str, store: pooch.Pooch) -> None:
        if urlsplit(url).scheme == "file":  # which pooch lacks
            shutil.copyfile(url2pathname(urlsplit(url).path), partial)
        else:
            pooch.downloaders.choose_downloader(url)(url, partial, store)
        if not is_sound(Path(partial)):  # pooch tries again on a ValueError
            raise ValueError("what came is incomplete, or another file")

    # A mirror may compress a file anew, so `is_sound` judges the contents, and pooch no hash.
    store = pooch.Pooch(path.parent, "", {path.name: None}, {path.name: url}, RETRIES)
    try:
        store.fetch(path.name, downloader=fetch_and_verify)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot download {url}: {error}. Save it as {path}") from error
    return path
