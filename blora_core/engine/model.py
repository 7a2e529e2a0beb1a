"""An SDXL model, resident on one device."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, Literal, NamedTuple, TypeVar

import torch
from accelerate import cpu_offload
from accelerate.hooks import remove_hook_from_submodules
from diffusers import DDPMScheduler
from torch import Tensor, nn

from ..errors import InputError, failing_as
from ..values.blocks import block_around
from ..values.framing import Size
from ..values.methods import Method
from ..values.settings import AuxiliaryModel, Profile
from ..values.training import TrainingMethod
from .autoencoder import Autoencoder
from .denoiser import Denoiser
from .devices import MemoryCap, MemoryPlan, is_out_of_memory
from .draft import with_lora
from .graphs import Graphs
from .patch import Term, merged

_Loaded = TypeVar("_Loaded")
Turn = Literal["learning", "drawing"]


class Encoded(NamedTuple):
    states: Tensor  # (1, 77, width): both encoders' penultimate states
    pooled: Tensor  # (1, width)


class Model:
    def __init__(
        self,
        pipe: Any,
        device: torch.device,
        plan: MemoryPlan,
        decoder: Any | None = None,
        profile: Profile = Profile(),
    ) -> None:
        """Take over a `StableDiffusionXLPipeline` whose VAE is in float32."""
        self.pipe, self.device, self.profile = pipe, device, profile
        self.memory_cap = MemoryCap(device)
        self._turn: Turn | None = None
        self.unet = pipe.unet.requires_grad_(False).eval().to(device)
        self.dtype: torch.dtype = self.unet.dtype
        if device.type == "cuda":
            self.unet.to(memory_format=torch.channels_last)
        self.vae = Autoencoder(pipe.vae, decoder, device, self.dtype)
        self.noising = DDPMScheduler.from_config(pipe.scheduler.config)
        self.predicts_velocity: bool = self.noising.config.prediction_type == "v_prediction"
        self.targets: dict[str, nn.Linear] = {name: m for name, m in self.unet.named_modules() if block_around(name)}
        self.denoiser = Denoiser(self.unet)
        self.graphs = Graphs(self.unet, enabled=False)
        self.encode_text = lru_cache(maxsize=32)(self._encode_text)
        self.follow(plan)

    def follow(self, plan: MemoryPlan) -> None:
        """Move what the plan moves. Work that is under way goes on under it."""
        self.plan, self.store = plan, torch.device("cpu") if plan.tight else self.device
        self.memory_cap.fit(plan)
        self.graphs.switch(enabled=plan.graphs)
        self.denoiser.checkpointing = plan.checkpointing
        self.vae.fit(self.store, tiled=plan.tight)
        self._auxiliary_models: dict[str, tuple[AuxiliaryModel, Any]] = {}  # They come back when they are needed.
        for encoder in (self.pipe.text_encoder, self.pipe.text_encoder_2):
            remove_hook_from_submodules(encoder.requires_grad_(False).eval())
            if plan.offload_text_encoders:
                cpu_offload(encoder, self.device)
            else:
                encoder.to(self.device)

    def turn_to(self, turn: Turn) -> None:
        """Where learning and drawing take turns, free what the other one held on the card."""
        if self.plan.takes_turns and turn != self._turn:
            self.graphs.release()
            if turn == "learning" and "controlnet" in self._auxiliary_models:
                self._auxiliary_models["controlnet"][1].to("cpu")
        self._turn = turn

    @contextmanager
    def mixed(self, terms: Mapping[nn.Linear, Sequence[Term]]) -> Iterator[None]:
        with merged(terms, self.store):
            self.graphs.mix = object()
            try:
                yield
            finally:
                self.graphs.mix = None

    def auxiliary_model(self, role: str, which: AuxiliaryModel, load: Callable[[], _Loaded]) -> _Loaded:
        """Loaded on first use. One is kept for each role."""
        if self._auxiliary_models.get(role, [None])[0] != which:
            if self._auxiliary_models.pop(role, None):
                self.graphs.release()
            with failing_as(f"{which.name} could not be downloaded or loaded", unless=is_out_of_memory):
                self._auxiliary_models[role] = which, load()
        loaded: _Loaded = self._auxiliary_models[role][1]
        return loaded

    @property
    def draft(self) -> Denoiser:
        lora = self.profile.draft
        assert lora
        return self.auxiliary_model("draft", lora, lambda: Denoiser(with_lora(self.pipe, lora), fuse=False))

    def check_room(self, method: Method | TrainingMethod) -> None:
        least, free = method.least_gib, self.plan.free_gib
        if self.dtype != torch.float32 and free < least:
            raise InputError(f"{method.label} needs {least} GB free on the card, which has {free:.1f}. B-LoRA fits.")

    def _encode_text(self, prompt: str) -> Encoded:
        check_text(self.pipe, prompt)
        states, _, pooled, _ = self.pipe.encode_prompt(prompt, device=self.device, do_classifier_free_guidance=False)
        return Encoded(states, pooled.to(self.dtype))

    def size_ids(self, size: Size) -> Tensor:
        """SDXL's size conditioning, (1, 6): made at this size, and not cropped."""
        width, height = size
        return torch.tensor([[height, width, 0, 0, height, width]], dtype=self.dtype, device=self.device)


def check_text(pipe: Any, prompt: str) -> None:
    """The encoders would cut a long prompt short, and with it the style at its end."""
    for tokenizer in (pipe.tokenizer, pipe.tokenizer_2):
        count, limit = len(tokenizer(prompt, verbose=False).input_ids), tokenizer.model_max_length
        if count > limit:
            raise InputError(f"The prompt is too long: it has {count} tokens, and the model reads {limit}.")
