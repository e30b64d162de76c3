"""Files from the Hugging Face hub, through its own client and into its own cache."""

import logging
from pathlib import Path

from pydn.errors import PydnError
from pydn.models.download import is_offline
from pydn.models.importers.imported import Imported
from pydn.models.importers.timm.conversion import converted
from pydn.models.importers.timm.files import CONFIG, TENSORS, Config, read_config

log = logging.getLogger(__name__)


def import_repository(repository: str, revision: str | None = None, backbone: str = "") -> Imported:
    """Fetch and convert a model. With `backbone`, take only the ResNet whose tensors' names start so."""
    fix = "" if backbone else f"With its {TENSORS} and {CONFIG} in a folder, run `pydn import FOLDER`."
    config = Config() if backbone else read_config(_hub_file(repository, CONFIG, revision, fix))
    if not is_offline():
        log.info("Fetching %s from the Hugging Face hub.", repository)
    return converted(repository, _hub_file(repository, TENSORS, revision, fix), config, backbone)


def _hub_file(repository: str, name: str, revision: str | None, fix: str) -> Path:
    """Fetch one file, or find it in the hub's cache. The client draws its own progress bar."""
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    try:
        if not is_offline():
            return Path(hf_hub_download(repository, name, revision=revision))
        # Even with `local_files_only`, the client would send a request.
        cached = try_to_load_from_cache(repository, name, revision=revision)
        if isinstance(cached, str):
            return Path(cached)
        cause = "PYDN_OFFLINE is set, and the file is not in the hub's cache"
    except errors.GatedRepoError:
        cause = "its owner restricts access to it"
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        cause = "the hub has no public model of this name"
    except errors.LocalEntryNotFoundError:
        cause = "the hub cannot be reached or refuses, and the file is not in its cache"
    except errors.EntryNotFoundError:
        cause = "the model has no such file"
    except Exception as error:  # the client lets through those of whichever HTTP library it uses
        cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
    raise PydnError(f"cannot fetch {name} of {repository}: {cause}", fix=fix)
