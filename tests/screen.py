"""The page without a browser: its real controls, actions and views, called in this process."""

import html
import secrets
import shutil

import gradio as gr

from blora_core.store.sharing import Sharing
from blora_core.studio.host import Host
from ui.parts.screen import on_screen
from ui.runtime.event import Click, PageEvent
from ui.runtime.links import Links
from ui.runtime.site import Site
from ui.runtime.wiring import Wiring
from ui.runtime.workspace import Window
from ui.tabs.create import Create
from ui.tabs.gallery import build_gallery
from ui.tabs.library import build_library


def wired(studio):
    host = Host(studio.config, studio.spec, Sharing(mode="local"), studio.jobs)
    with gr.Blocks():
        Create(wiring := Wiring(Site(host, Links(host))))
        build_gallery(wiring)
        build_library(wiring)
    return wiring


class Screen:
    """One window."""

    def __init__(self, studio, wiring=None, name="0"):
        self.studio, self.wiring = studio, wiring or wired(studio)
        host = Host(studio.config, studio.spec, Sharing(mode="local"), studio.jobs)
        self.site, self.window = Site(host, Links(host)), Window(studio.desk(name))
        self.form, self.notice = self.wiring.defaults(), ""

    def event(self, click=None):
        return PageEvent(self.site, self.studio, self.window, self.form, click or Click(), None, 0)

    def act(self, action, click=None):
        """Gives whether it went well."""
        event = self.event(click)
        with event.studio.holding() as event.studio, event.acting():
            action(event)
        self.notice = event.notice
        return not event.failed

    def click(self, view, verb, clicked="", answer="", files=()):
        uploads = [self._uploaded(path) for path in files]
        return self.act(self.wiring._act, Click(view=view, do=verb, id=clicked, answer=answer, files=uploads))

    def drop(self, role, *paths):
        return self.click(f"{role}-slot", "drop", files=paths)

    def mask(self, path):
        return self.click("layout", "mask", self.workspace.pictures["content"].card, files=[path])

    def create(self):
        assert self.click("go", "create"), self.notice
        return self.workspace.asked[-1][0] if not self.workspace.photos else self.batch

    def slide(self, control, value):
        self.form[control] = value
        assert self.click("go", "redraw", control), self.notice
        return self.workspace.asked[-1][0]

    def view(self, name):
        painters = (item for own in self.wiring._painters.values() for item in own.items())
        return html.unescape(next(paint for view, paint in painters if view.elem_id == name)(self.event()))

    @property
    def workspace(self):
        return self.window.read()

    @property
    def batch(self):
        return self.studio.shelves.study(self.workspace.studies["create"])

    @property
    def recipe(self):
        """What Create would draw."""
        return self.studio.resolve(on_screen(self.event())).recipe

    def _uploaded(self, path):
        (folder := self.studio.config.uploads / secrets.token_hex(4)).mkdir(parents=True)
        return str(shutil.copy(path, folder))
