"""How an adapter is learned: one file a paper. Each gives the one training loop its factors and its loss."""

from .b_lora import BLora
from .consislora import ConsisLora, ConsisLoraStyle
from .styledrop import StyleDrop
from .ziplora import ZipLora

METHODS: dict[str, type[BLora]] = {
    "b-lora": BLora,
    "dreambooth": BLora,  # DreamBooth-LoRA differs only in its blocks: all of them.
    "consislora": ConsisLora,
    "consislora-style": ConsisLoraStyle,
    "styledrop": StyleDrop,
    "ziplora": ZipLora,
}
