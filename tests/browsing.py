"""What a person does on the page."""

from contextlib import contextmanager
from pathlib import Path

from PIL import Image
from playwright.sync_api import expect

from benchmarks.processes import wait_for
from blora_core.values.recipe import Recipe

TRANSFER = """([bytes, name]) => {
    const transfer = new DataTransfer();
    transfer.items.add(new File([new Uint8Array(bytes)], name));
    return transfer;
}"""


def _page_of(place):
    return getattr(place, "page", place)


def settle(page):
    """Wait until all that has been clicked is answered."""
    page.evaluate("blora.send({})")


def click(page, name):
    page.get_by_role("button", name=name).filter(visible=True).first.click()
    settle(_page_of(page))


def answer(page, name, text=""):
    """Click a button that asks a question. Gives the question."""
    asked = []
    _page_of(page).once("dialog", lambda it: (asked.append(it.message), it.accept(text)))
    click(page, name)
    return asked[0]


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()
    settle(page)


def second_window(page):
    other = page.context.new_page()
    other.goto(page.url)
    other.locator("#header h1").wait_for()
    settle(other)
    return other


def add(page, **pictures):
    for role, path in pictures.items():
        page.locator(f"#{role}-slot .frame input").set_input_files(path)
        expect(page.locator(f"#{role}-slot .name")).to_contain_text(path.stem)


def drop(page, selector, path):
    transfer = page.evaluate_handle(TRANSFER, [list(path.read_bytes()), path.name])
    page.locator(selector).dispatch_event("drop", {"dataTransfer": transfer})
    settle(page)


def download(page, label):
    with page.expect_download() as started:
        page.get_by_role("link", name=label).click()
    path = Path(started.value.path())
    path.with_suffix(".kept").mkdir()
    return path.rename(path.with_suffix(".kept") / started.value.suggested_filename)


def result_of(page):
    page.wait_for_function("document.querySelector('#result')?.naturalWidth")
    return download(page, "Download PNG")


def press_create(page):
    page.locator("#go [data-do=create]").click()
    settle(page)


def create(page):
    """Press Create, and download the new result."""
    earlier = page.locator("#result").get_attribute("src") if page.locator("#result").count() else ""
    press_create(page)
    expect(page.locator(f"#result:not([src='{earlier}'])")).to_be_visible()
    return result_of(page)


def slide(page, control, value, caption):
    """Move a slider, and give the recipe of the picture that it draws."""
    page.locator(f"#{control} input[type=range]").fill(str(value))
    expect(page.locator("#caption")).to_contain_text(caption)
    return Recipe.from_png(result_of(page))


def see_the_pair(page):
    """A blind pick counts only once both pictures have loaded."""
    page.wait_for_function("[...document.querySelectorAll('.blind .tile img')].filter(i => i.complete).length == 2")


@contextmanager
def held(server):
    """The worker takes no step until the block ends. It is stopped while no transaction of its own is open."""
    (worker,) = server.wait_for_workers().children()
    server.jobs.database.write(lambda _: (worker.suspend(), wait_for(lambda: worker.status() == "stopped")))
    try:
        yield
    finally:
        worker.resume()


def new_picture(folder, name, size=(200, 200)):
    Image.effect_noise(size, 60).save(path := folder / f"{name}.png")
    return path
