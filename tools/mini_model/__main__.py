"""Trains one half of the mini model into a diffusers folder. The halves can run side by side."""

import argparse
import copy
import random
from pathlib import Path

import torch
from diffusers import AutoencoderKL, DDIMScheduler, StableDiffusionXLPipeline

from .autoencoder import train_autoencoder
from .denoiser import build_unet, train_denoiser
from .text import build_encoders, build_tokenizer


def build_pipeline() -> StableDiffusionXLPipeline:
    tokenizer = build_tokenizer()
    places, words = build_encoders(tokenizer)
    # Far noisier than SDXL's schedule: at 32 x 32, an adapter matters only while the picture is well hidden.
    scheduler = DDIMScheduler(
        beta_end=0.03, prediction_type="v_prediction", timestep_spacing="trailing", clip_sample=False
    )
    return StableDiffusionXLPipeline(AutoencoderKL(), places, words, tokenizer, tokenizer, build_unet(), scheduler)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("half", choices=["vae", "unet"])
    parser.add_argument("--steps", type=int, default=4000)
    parser.add_argument("--out", type=Path, default=Path("assets/mini"))
    args = parser.parse_args()
    random.seed(0)
    torch.manual_seed(0)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    if args.half == "vae":
        train_autoencoder(args.steps).to(memory_format=torch.contiguous_format).save_pretrained(args.out / "vae")
        return
    pipe = build_pipeline()
    pipe.save_config(args.out)
    for name in ("scheduler", "tokenizer", "tokenizer_2", "text_encoder", "text_encoder_2"):
        pipe.components[name].save_pretrained(args.out / name)
    for step in train_denoiser(pipe, args.steps):
        if step % 250 == 0 or step == args.steps:
            copy.deepcopy(pipe.unet).to(memory_format=torch.contiguous_format).save_pretrained(args.out / "unet")


if __name__ == "__main__":
    main()
