"""How an adapter is learned: one file a paper. Each gives the one training loop its factors and its loss."""

from ...values import training
from .b_lora import BLora
from .consislora import ConsisLora, ConsisLoraStyle
from .styledrop import StyleDrop
from .ziplora import ZipLora

METHODS: dict[training.TrainingMethod, type[BLora]] = {
    training.B_LORA: BLora,
    training.DREAMBOOTH: BLora,  # DreamBooth-LoRA differs only in its blocks: all of them.
    training.CONSISLORA: ConsisLora,
    training.CONSISLORA_STYLE: ConsisLoraStyle,
    training.STYLEDROP: StyleDrop,
    training.ZIPLORA: ZipLora,
}
