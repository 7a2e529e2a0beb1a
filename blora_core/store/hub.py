"""Adapters from the Hugging Face Hub."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import huggingface_hub

from ..errors import InputError, failing_as
from ..values.adapter import Adapter, read_adapter
from ..values.model_spec import HUB_ID


def download_adapter(reference: str, check_size: Callable[[int], None], *, anonymously: bool) -> Adapter:
    """The adapter at `owner/repository`, at `owner/repository/file.safetensors`, or at such a file's address."""
    parts = reference.strip().removeprefix("https://huggingface.co/").split("/")
    repository, wanted = "/".join(parts[:2]), "/".join(parts[2:]).removeprefix("blob/main/")
    if not HUB_ID.fullmatch(repository):
        raise InputError("A Hugging Face id looks like lora-library/B-LoRA-teddybear.")
    hub = huggingface_hub.HfApi(token=False if anonymously else None)
    with failing_as(f"{repository} could not be downloaded"):
        files = hub.model_info(repository, files_metadata=True).siblings or []
        found = [file for file in files if file.rfilename.endswith(".safetensors") and wanted in ("", file.rfilename)]
        if len(found) != 1:
            raise InputError(f"{repository} has {len(found)} such .safetensors files. Name one: {repository}/FILE")
        check_size(found[0].size or 0)
        with tempfile.TemporaryDirectory() as folder:
            return read_adapter(
                Path(hub.hf_hub_download(repository, found[0].rfilename, local_dir=folder)), verify=True
            )
