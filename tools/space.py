"""Puts a copy of the studio on a Hugging Face Space, which is created if need be. `make space` runs it."""

import argparse
import re
from pathlib import Path

from huggingface_hub import HfApi, SpaceHardware

from blora_core.engine.load import FP16_VAE
from blora_core.engine.segment import SAM
from blora_core.store.config import Config
from blora_core.values.model_spec import SDXL
from blora_core.values.settings import SDXL_AUXILIARY_MODELS

ZEROGPU_TORCH = "torch~=2.11.0"  # The latest that it supports.
_TOKENIZER = ("merges.txt", "special_tokens_map.json", "tokenizer_config.json", "vocab.json")
_TEXT_ENCODER = ("config.json", "model.fp16.safetensors")
_SDXL_FILES = {
    "scheduler": ["scheduler_config.json"],
    "tokenizer": _TOKENIZER,
    "tokenizer_2": _TOKENIZER,
    "text_encoder": _TEXT_ENCODER,
    "text_encoder_2": _TEXT_ENCODER,
    "unet": ["config.json", "diffusion_pytorch_model.fp16.safetensors"],
    "vae": ["config.json", "diffusion_pytorch_model.fp16.safetensors", "diffusion_pytorch_model.safetensors"],
}


def files_to_preload() -> dict[str, list[str]]:
    """By repository. No files stand for all."""
    files = {
        SDXL: ["model_index.json", *(f"{part}/{name}" for part, names in _SDXL_FILES.items() for name in names)],
        FP16_VAE: ["config.json", "diffusion_pytorch_model.safetensors"],
        SAM: ["config.json", "model.safetensors"],
        Config.from_environment({}).scorer: [],
    }
    for model in SDXL_AUXILIARY_MODELS.values():
        files.setdefault(model.source, []).append(model.file)
    files[SDXL_AUXILIARY_MODELS["controlnet"].source].append("config.json")
    return files


def prepare(folder: Path, hardware: str) -> None:
    """Have a card's models fetched when the Space is built, and give ZeroGPU a torch that it supports."""
    readme, requirements = folder / "README.md", folder / "requirements.txt"
    if not hardware.startswith("cpu"):
        lines = [f"  - {repository} {','.join(files)}".rstrip() for repository, files in files_to_preload().items()]
        front_matter = "\n".join(["---", "preload_from_hub:", *lines])
        readme.write_text(readme.read_text("utf-8").replace("---", front_matter, 1), "utf-8")
    if hardware.startswith("zero"):
        requirements.write_text(re.sub(r"(?m)(^torch\b.*\n)+", f"{ZEROGPU_TORCH}\n", requirements.read_text()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("space")
    parser.add_argument("--hardware", choices=[hardware.value for hardware in SpaceHardware])
    options = parser.parse_args()
    api, hardware = HfApi(), options.hardware
    if not api.repo_exists(options.space, repo_type="space"):
        # A free account can create a Gradio Space only if it asks for ZeroGPU from the start.
        hardware = hardware or SpaceHardware.ZERO_A10G.value
        api.create_repo(options.space, repo_type="space", space_sdk="gradio", space_hardware=SpaceHardware(hardware))
    elif hardware:
        api.request_space_hardware(options.space, SpaceHardware(hardware))
    prepare(options.folder, hardware or api.get_space_runtime(options.space).requested_hardware or "cpu")
    api.upload_folder(repo_id=options.space, folder_path=options.folder, repo_type="space", delete_patterns="*.py")
    print(f"https://huggingface.co/spaces/{options.space}")


if __name__ == "__main__":
    main()
