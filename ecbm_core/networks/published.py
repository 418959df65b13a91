"""Published weights, from the Hugging Face hub or from its cache on this computer."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ecbm_core.errors import ModelError


def weights_file(repository: str, revision: str | None) -> Path:
    """Return a repository's weights at a commit, or at its latest. The file's folder is named after
    the commit. No request leaves the computer once the weights are on it."""
    from huggingface_hub import hf_hub_download

    with suppress(OSError):
        cached = hf_hub_download(
            repository, "model.safetensors", revision=revision, local_files_only=True
        )
        return Path(cached)
    return Path(hf_hub_download(repository, "model.safetensors", revision=revision))


@contextmanager
def explaining_download(backbone: str) -> Iterator[None]:
    """Turn a failed download into a ModelError that names its cause."""
    try:
        yield
    except ModelError:
        raise
    except Exception as error:  # hub clients raise many unrelated types
        raise ModelError(
            f"The backbone {backbone} is not on this computer and could not be downloaded "
            f"({_first_cause(error)}). Connect to the internet once, or copy it into the "
            "Hugging Face cache (HF_HOME)."
        ) from error


def _first_cause(error: BaseException) -> str:
    """Return the error that began a chain, such as a proxy's certificate, in one line."""
    while cause := error.__cause__ or (None if error.__suppress_context__ else error.__context__):
        error = cause
    return f"{type(error).__name__}: {error}".partition("\n")[0].rstrip(": .")
