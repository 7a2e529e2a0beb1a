"""Adapters from the Hugging Face Hub."""

import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from huggingface_hub.errors import HfHubHTTPError

from ..downloads import hub_api
from ..errors import InputError, failing_as
from ..values.adapter import Adapter, read_adapter
from ..values.model_spec import HUB_ID
from .files import folder_size

_PREFIX = "hub-"
_REFERENCE = re.compile(
    rf"(?:(?:https?://)?(?:www\.)?(?:huggingface\.co|hf\.co)/)?(?P<repository>{HUB_ID.pattern})"
    r"(?:/(?:blob|resolve|tree|raw)/(?P<revision>[^/?#]+))?(?:/(?P<path>[^?#]*))?(?:[?#].*)?",
    re.ASCII,
)


class HubAdapter(NamedTuple):
    repository: str
    revision: str | None
    path: str  # A file, a folder or nothing.

    @classmethod
    def parse(cls, reference: str) -> "HubAdapter":
        """From an id, or from any address of a repository, a folder or a file."""
        found = _REFERENCE.fullmatch(reference.strip())
        if not found:
            raise InputError("A Hugging Face id looks like lora-library/B-LoRA-teddybear.")
        revision = found["revision"] and unquote(found["revision"])
        return cls(found["repository"], revision, unquote(found["path"] or "").strip("/"))

    @property
    def name(self) -> str:
        stem = Path(self.path).stem
        return stem if stem and stem != "pytorch_lora_weights" else self.repository.partition("/")[2]

    def download(
        self, scratch: Path, check_size: Callable[[int], None], *, anonymously: bool, whole: bool = False
    ) -> Adapter:
        hub = hub_api(anonymous=anonymously)
        with failing_as(f"{self.repository} could not be downloaded"):
            try:
                files = hub.model_info(self.repository, revision=self.revision, files_metadata=True).siblings or []
            except HfHubHTTPError:
                raise InputError(
                    f"{self.repository} could not be downloaded. Check that it exists and is public."
                ) from None
            found = [file for file in files if self._means(Path(file.rfilename))]
            if len(found) != 1:
                example = f"{self.repository}/{found[0].rfilename if found else 'FILE'}"
                raise InputError(f"{self.repository} has {len(found)} such .safetensors files. Name one: {example}")
            check_size(size := found[0].size or 0)
            scratch.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(f"-{size}", _PREFIX, scratch) as folder:
                file = hub.hf_hub_download(
                    self.repository, found[0].rfilename, revision=self.revision, local_dir=folder
                )
                return read_adapter(Path(file), verify=True, whole=whole)

    def _means(self, file: Path) -> bool:
        return file.suffix == ".safetensors" and file.is_relative_to(self.path)


def download_progress(scratch: Path) -> tuple[int, int]:
    """The bytes that have come, and that are to come in all, of the downloads under way there."""
    folders = list(scratch.glob(f"{_PREFIX}*"))
    return sum(map(folder_size, folders)), sum(int(folder.name.rpartition("-")[2]) for folder in folders)
