"""From a hub id, a folder or a checkpoint file to a `Model`."""

import logging
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import diffusers
import torch
import transformers
from huggingface_hub.utils.tqdm import enable_progress_bars

from ..downloads import cache_first, holding, repository_file, repository_folder
from ..errors import InputError, failing_as
from ..values.model_spec import SDXL, SDXL_TEXT_WIDTH, ModelSpec, checkpoint_keys
from .devices import choose_plan
from .model import Model

FP16_VAE = "madebyollin/sdxl-vae-fp16-fix"  # SDXL's own overflows in float16, and gives black pictures.
_CONFIGS = [
    "model_index.json",
    "scheduler/*",
    "tokenizer/*",
    "tokenizer_2/*",
    "text_encoder*/config.json",
    "unet/config.json",
    "vae/config.json",
]


class Weights(NamedTuple):
    """A model as it lies in the host's memory."""

    pipe: Any
    decoder: Any | None


def load_model(
    spec: ModelSpec,
    device_name: str,
    *,
    fast: bool = False,
    dtype: torch.dtype | None = None,
    weights: Weights | None = None,
) -> Model:
    """It takes over the weights that it is given, or else loads its own."""
    device = torch.device(device_name)
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if spec.finisher.one_thread:
        torch.set_num_threads(1)
    plan = choose_plan(device, fast=fast)
    pipe, decoder = weights or load_weights(spec, device_name, dtype)
    return Model(pipe, device, plan, decoder, spec.profile)


def load_weights(spec: ModelSpec, device_name: str, dtype: torch.dtype | None = None) -> Weights:
    """In the precision that suits a device, which is not touched."""
    # 16 bits pay only at full size, and float16 is what the paper uses and every card has.
    half = device_name != "cpu" and spec.text_width == SDXL_TEXT_WIDTH
    dtype = dtype or (torch.float16 if half else torch.float32)
    quieten()
    with failing_as(f"The model {spec.model.name} could not be downloaded or loaded"):
        pipe = _pipeline(spec.source, dtype)
        decoder = _vae(FP16_VAE) if spec.source == SDXL and dtype == torch.float16 else None
    if not _is_sdxl(pipe):
        raise InputError(f"{spec.model.name} has the wrong architecture: it is not an SDXL text-to-image model.")
    return Weights(pipe, decoder)


def quieten() -> None:
    for library in (diffusers, transformers):
        library.utils.logging.set_verbosity(logging.ERROR)
        library.utils.logging.disable_progress_bar()
    enable_progress_bars()  # Those of downloads, which transformers has just switched off too.


def _is_sdxl(pipe: Any) -> bool:
    unet = pipe.unet.config
    plain = unet.use_linear_projection and unet.in_channels == pipe.vae.config.latent_channels
    return bool(plain and len(pipe.unet.up_blocks) == 3 and "beta_start" in pipe.scheduler.config)


def _pipeline(source: str, dtype: torch.dtype) -> Any:
    pipeline = diffusers.StableDiffusionXLPipeline
    if Path(source).is_file():
        return _checkpoint(source, dtype)
    folder = Path(source) if Path(source).is_dir() else cache_first(source, partial(_download, source))
    # The paper encodes with SDXL's float32 VAE, which the 16-bit download holds only rounded.
    vae = {"vae": _vae(SDXL, "vae/")} if source == SDXL else {}
    return pipeline.from_pretrained(
        folder,
        variant="fp16" if any(folder.glob("unet/*.fp16*.safetensors")) else None,
        dtype={"vae": torch.float32, "default": dtype},
        use_safetensors=True,
        add_watermarker=False,
        **vae,
    )


def _checkpoint(file: str, dtype: torch.dtype) -> Any:
    """Such a file holds only weights: the configs and tokenizers come from SDXL's repository."""
    configs = str(repository_folder(SDXL, *_CONFIGS))
    vae = diffusers.AutoencoderKL.from_single_file(file, config=configs, subfolder="vae", dtype=torch.float32)
    pipe = diffusers.StableDiffusionXLPipeline.from_single_file(
        file, config=configs, vae=vae, dtype=dtype, add_watermarker=False
    )
    marks = checkpoint_keys(Path(file))
    if "v_pred" in marks:  # How fine-tunes say that they predict velocity; diffusers does not look.
        schedule = {"prediction_type": "v_prediction", "rescale_betas_zero_snr": "ztsnr" in marks}
        pipe.scheduler = pipe.scheduler.from_config(pipe.scheduler.config, **schedule)
    return pipe


def _download(repository: str, *, local_files_only: bool) -> Path:
    download = partial(diffusers.StableDiffusionXLPipeline.download, local_files_only=local_files_only)
    try:
        folder = download(repository, variant="fp16", use_safetensors=True)
    except ValueError:  # It has no 16-bit files.
        folder = download(repository, use_safetensors=True)
    return holding(folder, *(f"{part}/*.safetensors" for part in ("unet", "vae", "text_encoder", "text_encoder_2")))


def _vae(repository: str, subfolder: str = "") -> Any:
    repository_file(repository, f"{subfolder}config.json")
    folder = repository_file(repository, f"{subfolder}diffusion_pytorch_model.safetensors").parent
    return diffusers.AutoencoderKL.from_pretrained(folder, dtype=torch.float32, use_safetensors=True)
