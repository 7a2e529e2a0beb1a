"""What a person does on the page."""

from pathlib import Path

from playwright.sync_api import expect


def click(page, name):
    page.get_by_role("button", name=name).filter(visible=True).first.click()


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()


def add(page, **pictures):
    for role, path in pictures.items():
        page.locator(f"#{role}-slot input[type=file]").set_input_files(path)
        expect(page.locator(f"#{role}-slot .name")).to_have_text(path.stem)


def download(page, label):
    with page.expect_download() as started:
        page.get_by_role("link", name=label).click()
    path = Path(started.value.path())
    path.with_suffix(".kept").mkdir()
    return path.rename(path.with_suffix(".kept") / started.value.suggested_filename)


def result_of(page):
    page.wait_for_function("document.querySelector('#result')?.naturalWidth")
    return download(page, "Download PNG")


def create(page):
    """Press Create, and download the new result."""
    earlier = page.locator("#result").get_attribute("src") if page.locator("#result").count() else ""
    page.locator("#go [data-do=create]").click()
    expect(page.locator(f"#result:not([src='{earlier}'])")).to_be_visible()
    return result_of(page)
