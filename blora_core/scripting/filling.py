"""Fills a request from a command's options, taking their files into the library."""

from pathlib import Path

from ..errors import InputError
from ..requests.request import Picture, Request
from ..store.card import Card
from ..store.files import without_system_files
from ..store.output import Output
from ..studio import Studio
from ..values.methods import Method
from .options import Options


class Filler:
    def __init__(self, studio: Studio, options: Options) -> None:
        self.studio, self.options = studio, options
        self.notes: list[str] = []  # On what was left out of the files.

    def request(self) -> Request:
        """The earlier result's request, or else an empty one, with whatever the options change."""
        request = self.without_a_source()
        if path := self.options.source:
            card = self.studio.intake.pictures([path], self.studio.spec.profile.training)
            request = request.but(source=self.noted(card, path))
        if request.subject:
            return request.with_subject(self.masked_and_framed(request.subject))
        if self.options.mask:
            raise InputError("A mask needs a picture: give a source, or a content picture.")
        return request.but(**self._frame)

    def without_a_source(self) -> Request:
        """The part that all the photos of a batch share."""
        options = self.options
        request = self.studio.recall(Output.read(options.recipe)) if options.recipe else Request()
        request = self._edited(request)
        if options.content:
            content = self.picture(options.content, options.content_trigger, whole=_learns_whole(request.by))
            request = request.but(content=content, source=None)
        if options.style:
            whole = _learns_whole(request.by)
            request = request.but(
                styles=[self.picture(path, options.style_trigger, whole=whole) for path in options.style]
            )
        if request.styles and len(options.changes.get("alpha", request.styles)) != len(request.styles):
            raise InputError(f"Give one --alpha for each of the {len(request.styles)} styles.")
        return request

    def masked_and_framed(self, picture: Picture) -> Picture:
        """The picture that is restyled, with the options that belong to it."""
        options = self.options
        picture = picture.but(**self._frame)
        if options.mask:
            mask = self.studio.intake.mask(
                options.mask, self.studio.cards.get(picture.card), inverted=options.invert_mask
            )
            return picture.but(mask=mask)
        return picture.but(mask=picture.mask.but(inverted=True)) if options.invert_mask and picture.mask else picture

    def picture(self, path: Path, trigger: str | None = None, *, whole: bool = False) -> Picture:
        """A folder is several pictures of one subject, or a moodboard."""
        intake = self.studio.intake
        if path.is_dir():
            card = intake.pictures(without_system_files([path]), intake.spec.profile.training, name=path.resolve().name)
        else:
            card = intake.files([path], trigger=trigger, whole=whole or self.options.whole)
        return self.noted(card, path)

    def noted(self, card: Card, path: Path) -> Picture:
        if card.left_out:
            self.notes.append(card.left_out if card.uploads else f"{path.name}: {card.left_out}")
        return Picture.exactly(card)

    @property
    def _frame(self) -> dict[str, float]:
        return {name: value for name, value in self.options.changes.items() if name in ("across", "down")}

    def _edited(self, request: Request) -> Request:
        changes = {name: value for name, value in self.options.changes.items() if name not in self._frame}
        if "block_prompt" in changes:
            changes["block_prompt"] = request.block_prompt | changes["block_prompt"]
        if "variation" in changes:
            changes["variation"] = request.variation + changes["variation"]
        if "brush" in changes:
            changes["no_finish"] = False
        sized = bool(changes.keys() & {"size", "width"})
        if sized or "no_finish" in changes:
            changes["tiled"] = sized and changes.get("no_finish", request.no_finish)
        return request.edited(**changes)


def _learns_whole(method: Method) -> bool:
    """Whether its adapters span all of the UNet, and so another tool's file is taken whole."""
    return any(training and training.whole for training in (method.content, method.style))
