"""The tokenizer and the two text encoders, which are laid out rather than trained.

The first encoder says only where a token is, and the second only which word it is. So the 77 states are
independent, which lets a LoRA store something in each, and hardly move when a prompt grows.
"""

import json
import re
from pydoc_data.topics import topics

import torch
from tokenizers import Tokenizer, models, pre_tokenizers, trainers
from transformers import CLIPTextConfig, CLIPTextModel, CLIPTextModelWithProjection, CLIPTokenizer

from .scenes import PALETTES, SHAPES

TOKENS, PLACE_WIDTH, WORD_WIDTH = 77, 80, 24
WORDS = (*SHAPES, *PALETTES)


def build_tokenizer() -> CLIPTokenizer:
    """CLIP's byte-pair scheme with few merges. Python's own help is the English that every machine has."""
    english = re.findall("[a-z]+", " ".join(topics.values()).lower())
    learner = Tokenizer(models.BPE(end_of_word_suffix="</w>"))
    trainer = trainers.BpeTrainer(vocab_size=1500, end_of_word_suffix="</w>", show_progress=False)
    learner.train_from_iterator([*english, *(*WORDS, "style", "made") * 1000], trainer)
    merges = [tuple(pair) for pair in json.loads(learner.to_str())["model"]["merges"]]
    letters = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokens = [*letters, *(f"{letter}</w>" for letter in letters), *map("".join, merges)]
    tokens = [*dict.fromkeys(tokens), "<|startoftext|>", "<|endoftext|>"]
    return CLIPTokenizer({token: i for i, token in enumerate(tokens)}, merges, model_max_length=TOKENS)


@torch.no_grad()
def build_encoders(tokenizer: CLIPTokenizer) -> tuple[CLIPTextModel, CLIPTextModelWithProjection]:
    """With one layer, the penultimate state that SDXL reads is the embedding itself."""
    places = CLIPTextModel(_config(tokenizer, PLACE_WIDTH))
    places.embeddings.token_embedding.weight.zero_()
    places.embeddings.position_embedding.weight.copy_(torch.eye(TOKENS, PLACE_WIDTH) * PLACE_WIDTH**0.5)

    words = CLIPTextModelWithProjection(_config(tokenizer, WORD_WIDTH))
    words.text_projection.weight.zero_()
    words.text_model.embeddings.position_embedding.weight.zero_()
    table = words.text_model.embeddings.token_embedding.weight.normal_(std=0.15)
    table[tokenizer.eos_token_id] = 0
    known = [tokenizer.get_vocab()[f"{word}</w>"] for word in WORDS]
    table[known] = torch.eye(len(WORDS), WORD_WIDTH) * 8
    return places, words


def _config(tokenizer: CLIPTokenizer, width: int) -> CLIPTextConfig:
    return CLIPTextConfig(
        vocab_size=len(tokenizer),
        hidden_size=width,
        intermediate_size=width,
        projection_dim=8,
        num_hidden_layers=1,
        num_attention_heads=1,
        bos_token_id=tokenizer.bos_token_id,
        eos_token_id=tokenizer.eos_token_id,
        pad_token_id=tokenizer.pad_token_id,
    )
