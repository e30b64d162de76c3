"""Files from the Hugging Face hub, through its own client and into its own cache."""

from pathlib import Path

from pydn.errors import PydnError


def hub_file(repository: str, name: str, revision: str | None = None) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(repository, name, revision=revision))
