import gzip
import io
import os
import subprocess
import sys
import threading
import urllib.parse
from concurrent.futures import ThreadPoolExecutor
from xml.etree.ElementTree import tostring

import numpy as np
import psutil
import pytest
import resvg_py
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from benchmarks.svg import FIGMA_SHADOW, drawing, embedded, png_of_zeros
from blora_core import InputError, read_picture
from blora_core.values import picture as picture_reader
from blora_core.values.picture import encoded, frame_count, is_cutout, picture_size, pixel_count, read_cutout
from blora_core.values.svg import reader as svg
from blora_core.values.svg.confined import run_confined
from blora_core.values.svg.effects import affordable_side, coverage_probe
from blora_core.values.svg.properties import PROPERTIES
from blora_core.values.svg.rewrite import drawable
from blora_core.values.value import digest

from .support import ROOT
from .test_picture import linear_profile

RED, BLUE, GREEN = (255, 0, 0), (0, 0, 255), (0, 128, 0)
XHTML = 'xmlns="http://www.w3.org/1999/xhtml"'
ENDLESS = '<filter id="f"><feTurbulence baseFrequency=".1" numOctaves="99999999"/></filter>'
ANGULAR = (
    f'<foreignObject width="9" height="9"><div {XHTML} style="background:conic-gradient(red,blue)"/></foreignObject>'
)


def box(attributes="", inside=""):
    return f'<rect x="20" y="20" width="60" height="40" {attributes}>{inside}</rect>'


def image(link):
    return f'<image x="10" y="10" width="80" height="80" xlink:href="{link}"/>'


def nested(body):
    return image(embedded(drawing(body).encode(), "image/svg+xml"))


def red(kind, mode="RGB", **options):
    return encoded(Image.new("RGB", (8, 8), "red").convert(mode), kind, **options)


def pixels(root, side=100):
    png = resvg_py.svg_to_bytes(tostring(root, encoding="unicode"), width=side, height=side, skip_system_fonts=True)
    return Image.open(io.BytesIO(png))


def drawn(body, attributes=""):
    """Rewritten and drawn small, in this process."""
    return pixels(drawable(drawing(body, attributes).encode()))


def middle(body):
    return drawn(body).getpixel((50, 50))


@pytest.fixture
def file(tmp_path):
    svg._renderings.clear()
    svg.share_renderings(None)

    def write(data, name="logo.svg"):
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return tmp_path / name

    yield write
    svg.share_renderings(None)


@pytest.fixture
def children(monkeypatch):
    """The arguments of each child process that is started."""
    started = []
    monkeypatch.setattr(svg, "run_confined", lambda *a, **k: started.append(a) or run_confined(*a, **k))
    return started


@pytest.mark.parametrize(
    ("fill", "colour"),
    [
        ("rgb(200 0 0 / 100%)", (200, 0, 0)),
        ("hsl(120deg 100% 25.1%)", GREEN),
        ("hwb(240 0% 0%)", BLUE),
        ("oklch(0.628 0.2577 29.23)", RED),
        ("lab(54.29 80.8 69.89)", RED),
        ("color(display-p3 0.81 0.22 0.18)", (225, 34, 33)),
        ("color-mix(in srgb, red 25%, blue)", (64, 0, 191)),
        ("light-dark(red, blue)", RED),
        ("rebeccapurple", (102, 51, 153)),
        ("currentcolor", BLUE),
        ("#ff0000 icc-color(press, 0, 1, 1, 0)", RED),
        ("url(#missing) oklch(0.628 0.2577 29.23)", RED),
        ("var(--missing, red)", RED),
        ("var(--missing)", GREEN),
        ("undefined", GREEN),
    ],
)
def test_a_colour_in_any_css_spelling_is_not_black(fill, colour):
    for attribute in (f'fill="{fill}"', f'style="fill:{fill}"'):
        assert middle(f'<g fill="green" color="blue">{box(attribute)}</g>') == pytest.approx((*colour, 255), abs=2)


RED_IN_THE_MIDDLE = {
    "variable": "<style>:root{--a:var(--b);--b:red}rect{fill:var(--a)}</style>" + box(),
    "variable of a copy": '<symbol id="s">' + box('fill="var(--c)"') + '</symbol><use href="#s" style="--c:red"/>',
    "after a variable": box('style="--a:1;FILL:red"'),
    "fallback": box('style="fill:red;fill:nonsense"'),
    "selectors": "<style>:is(rect,a):nth-child(2):not(.a){fill:red}rect:hover{fill:blue}</style>" + box(),
    "important": "<style>rect{fill:red!important}</style>" + box('style="fill:blue"'),
    "media": "<style>@media screen{rect{fill:red}}@media (prefers-color-scheme:dark){*{fill:blue}}</style>" + box(),
    "supports": "<style>@supports (fill:red){rect{fill:red}}</style>" + box(),
    "fonts": "<style>@import url(https://fonts.example/a);@font-face{src:url(a.woff)}</style>" + box('fill="red"'),
    "transform": '<rect width="9" height="9" fill="red" style="transform:translate(50px,44px) rotate(.125turn)"/>',
    "geometry": '<circle fill="red" style="cx:50px;cy:50px;r:30px"/>',
    "path": """<path fill="red" style="d:path('M0 0h90v90H0z')"/>""",
    "missing filter": box('fill="red" filter="url(#missing)"'),
    "escaped id": '<linearGradient id="é a"><stop stop-color="red"/></linearGradient>' + box('fill="url(#%C3%A9%20a)"'),
    "same id": "".join(f'<linearGradient id="g"><stop stop-color="{c}"/></linearGradient>' for c in ("red", "blue"))
    + box('fill="url(#g)"'),
    "language": box('fill="red" systemLanguage="en-GB"'),
    "shadow": '<rect width="45" height="45" style="filter:drop-shadow(15px 15px 0 rgba(255,0,0,1))"/>',
    "mislabelled": image(embedded(red("PNG"), "img/png")),
    "wrongly labelled": image(embedded(red("PNG"), "image/jpeg")),
    "unlabelled": image(embedded(red("GIF"), "")),
    "bmp": image(embedded(red("BMP"), "image/bmp")),
    "avif": image(embedded(red("AVIF"), "image/avif")),
    "cmyk": image(embedded(red("JPEG", "CMYK"), "image/jpeg")),
    "in a filter": f'<filter id="f"><feImage href="{embedded(red("PNG"), "img/png")}"/></filter>'
    + box('filter="url(#f)"'),
    "drawing": nested(box('fill="oklch(0.628 0.2577 29.23)"')),
    "escaped drawing": image("data:image/svg+xml;utf8," + urllib.parse.quote(drawing(box('fill="red"')))),
}


@pytest.mark.parametrize("case", RED_IN_THE_MIDDLE)
def test_what_resvg_alone_would_lose_is_drawn(case):
    assert middle(RED_IN_THE_MIDDLE[case]) == pytest.approx((*RED, 255), abs=3)


def test_chromium_draws_the_same(browser):
    page = browser.new_page(viewport={"width": 100, "height": 100})
    gaps = {}
    for case, body in RED_IN_THE_MIDDLE.items():
        page.set_content(f'<body style="margin:0"><img src="{embedded(drawing(body).encode(), "image/svg+xml")}">')
        theirs = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
        ours = Image.alpha_composite(Image.new("RGBA", (100, 100), "white"), drawn(body)).convert("RGB")
        gaps[case] = np.abs(np.asarray(ours, float) - np.asarray(theirs)).mean()
    page.close()

    assert not {case: gap for case, gap in gaps.items() if gap > 1.5}


def test_a_coloured_shadow_keeps_its_colour():
    shadow = '<feDropShadow dx="15" dy="15" stdDeviation="0" flood-color="#804020"/>'
    primitive = f'<filter id="f" width="3" height="3" color-interpolation-filters="sRGB">{shadow}</filter>'

    for effect in ("url(#f)", "drop-shadow(15px 15px 0 #804020)"):
        body = f'{primitive}<rect width="45" height="45" style="filter:{effect}"/>'
        assert middle(body) == pytest.approx((128, 64, 32, 255), abs=4)


def test_the_outermost_element_has_its_background_and_flips_about_its_centre():
    picture = drawn('<rect width="20" height="100" fill="red"/>', 'transform="scale(-1 1)"')

    assert picture.getpixel((90, 50)) == (*RED, 255)
    assert drawn(box(), 'style="background:blue"').getpixel((5, 5)) == (*BLUE, 255)


def test_an_embedded_picture_is_upright_and_in_srgb():
    sideways, exif = Image.new("RGB", (16, 16), (55, 55, 55)), Image.Exif()
    sideways.paste("blue", (0, 0, 8, 16))
    exif[274] = 6

    picture = drawn(image(embedded(encoded(sideways, "PNG", exif=exif, icc_profile=linear_profile()), "image/png")))

    assert picture.getpixel((70, 20)) == pytest.approx((*BLUE, 255), abs=2)
    assert picture.getpixel((20, 80)) == pytest.approx((128, 128, 128, 255), abs=2)


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ('<text y="5"><tspan>Ark</tspan></text>', "live text.*Convert the text to outlines"),
        ('<path id="p" d="M0 9h9"/><text><textPath href="#p">Ark</textPath></text>', "live text"),
        ("<flowRoot><flowPara>Ark</flowPara></flowRoot>", "live text"),
        ('<defs><text id="t">Ark</text></defs><use href="#t"/>', "live text"),
        ('<pattern id="p"><text>Ark</text></pattern>' + box('fill="url(#p)"'), "live text"),
        (f"<switch><foreignObject><p {XHTML}>Ark</p></foreignObject><g/></switch>", "live text"),
        (nested("<text>Ark</text>"), "embeds a drawing that has live text"),
        (ANGULAR, "angular gradient"),
        (f'<foreignObject><div {XHTML} style="backdrop-filter:blur(2px)"/></foreignObject>', "background blur"),
        (f"<foreignObject><video {XHTML}/></foreignObject>", "web content"),
        ('<meshgradient id="m"/><script id="mesh_polyfill">a()</script>' + box('fill="url(#m)"'), "mesh gradient"),
        ('<hatch id="h"/>' + box('style="fill:url(#h)"'), "hatch"),
        (image("C:\\Work\\Links/inset.png"), 'links to a picture outside itself, "inset.png"'),
        ('<filter id="f"><feImage href="a.png"/></filter>' + box('filter="url(#f)"'), "links to a picture"),
        (nested(image("inset.png")), "links to a picture"),
        ('<use href="icons.svg#star"/>', "links to a part.*icons.svg#star"),
        (box('fill="url(paints.svg#gold)"'), "links to a part"),
        ("<style>@import 'brand.css';</style>", "links to a style sheet.*brand.css"),
        ('<?xml-stylesheet href="brand.css"?>', "links to a style sheet"),
        (image(embedded(red("PNG")[:45], "image/png")), "picture that is damaged"),
        (image(embedded(b"%PDF-1.4", "application/pdf")), "format that does not open"),
        (box("", '<set attributeName="fill" to="red"/>'), "animated"),
        (box('style="animation:fade 1s"'), "animated"),
        ("<script>draw()</script>", "a script"),
        ("<style>@media (min-width:9px){rect{fill:red}}</style>", "min-width"),
        ("<style>svg{rect{fill:red}}</style>", "rules inside other rules"),
        (box('fill="rgb(from red b g r)"'), "the colour.*from red"),
        (box('style="clip-path:circle(30%)"'), "clip-path"),
        (box('style="mask-image:linear-gradient(red,transparent)"'), "mask"),
        (box('style="rotate:20deg"'), "rotate"),
        (box('style="transform:rotateX(9deg)"'), "transform"),
        (box('style="transform:rotate(9deg);transform-box:fill-box"'), "transform-box"),
        (box('style="mix-blend-mode:plus-lighter"'), "blend mode plus-lighter"),
        ('<g stroke="red">' + box('vector-effect="non-scaling-stroke"') + "</g>", "does not scale"),
        (box('stroke="red" pathLength="1" stroke-dasharray=".5"'), "dashes"),
        (
            '<symbol id="s">' + box('fill="var(--c)"') + "</symbol>"
            '<use href="#s" style="--c:red"/><use href="#s" style="--c:blue"/>',
            "copies of a symbol",
        ),
        ("<g>" * 1001 + "</g>" * 1001, "nested more than 1000 deep"),
    ],
    ids=lambda value: value[:24],
)
def test_a_part_that_would_be_lost_is_refused_by_name(body, named):
    with pytest.raises(InputError, match=named):
        drawn(body)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (drawing("<text>Ark</text>"), "has live text"),
        (drawing(box() + '<rect width="calc(100% - 9px)" height="9"/>'), 'has the style "width: calc'),
        (drawing('<filter id="f"><feBlend in2="BackgroundImage"/></filter>' + box('filter="url(#f)"')), "has a filter"),
        (drawing('<path d="M0 9h90" stroke="red" style="filter:blur(1px)"/>'), "has a filter"),
        (drawing(box('fill="none"')), "is blank"),
        (drawing(box(), 'width="0"'), "has no usable width"),
        (drawing(box())[:-9], "is damaged or incomplete"),
    ],
    ids=range(7),
)
def test_a_refusal_names_the_file(file, text, cause):
    with pytest.raises(InputError, match=f"^logo.svg {cause}"):
        read_picture(file(text))


ILLUSTRATOR = f"""<?xml version="1.0" encoding="iso-8859-1"?>
<!-- Generator: Adobe Illustrator, \xe9dition 27 -->
<!DOCTYPE svg PUBLIC "-//W3C//DTD SVG 1.1//EN" "svg11.dtd" [<!ENTITY ns_ai "urn:illustrator">]>
<svg xmlns="http://www.w3.org/2000/svg" xmlns:i="&ns_ai;" x="0px" y="0px" viewBox="0 0 100 100"
  style="enable-background:new 0 0 100 100;" xml:space="preserve">
<style type="text/css"><![CDATA[ .st0{{fill:#FF0000;}} .st1{{display:none;font-family:'MyriadPro';}} ]]></style>
<switch><foreignObject requiredExtensions="&ns_ai;" width="1" height="1"><i:aipgfRef/></foreignObject>
<g i:extraneous="self">{box('class="st0"')}<text class="st1">Draft</text></g></switch>
<i:aipgf id="adobe_illustrator_pgf">eJzs</i:aipgf></svg>""".encode("latin-1")
INKSCAPE = drawing(
    '<i:namedview pagecolor="#fff"/><metadata><i:Work><i:title>Logo</i:title></i:Work></metadata><title>Logo</title>'
    '<defs><i:path-effect id="e"/><meshgradient id="unused"/></defs>'
    f'<g i:groupmode="layer" style="display:none">{image("sketch.jpg")}<text>Note</text></g>'
    f"<flowRoot><flowRegion>{box()}</flowRegion><flowPara/></flowRoot><text> </text>"
    + box(
        "style=\"font-variation-settings:normal;-inkscape-font-specification:'Sans, Bold';fill:#ff0000;stroke:none;"
        "vector-effect:non-scaling-stroke;marker:none;solid-color:#000;isolation:auto;mix-blend-mode:normal;"
        'color-interpolation:sRGB;paint-order:markers fill stroke;stop-color:#000;-inkscape-stroke:none"'
    ),
    'xmlns:i="urn:inkscape" width="26mm" height="26mm"',
)
FIGMA = drawing(
    '<g clip-path="url(#clip0)" filter="url(#shadow)">'
    + box('fill="#FF0000" style="fill:#FF0000;fill:color(display-p3 0.9175 0.2003 0.1386);fill-opacity:1;"')
    + f'</g><defs>{FIGMA_SHADOW}<clipPath id="clip0"><rect width="100" height="100" fill="white"/></clipPath></defs>',
    'width="100" height="100" fill="none"',
)
PLAIN = drawing(box('fill="red"'))
FILES = {
    "illustrator": ILLUSTRATOR,
    "inkscape": INKSCAPE,
    "figma": FIGMA,
    "svgz": gzip.compress(PLAIN.encode()),
    "utf-16": PLAIN.encode("utf-16"),
    "shift-jis": f'\n<?xml version="1.0" encoding="Shift_JIS"?><!-- 水彩画 -->{PLAIN}'.encode("shift_jis"),
    "long licence": f"<!-- {'Licence. ' * 1000} -->{PLAIN}".encode("utf-8-sig"),
    "no namespace": '<svg viewBox="0 0 100 100">' + box('fill="red"') + "</svg>",
    "300 groups": drawing("<g>" * 300 + box('fill="red"') + "</g>" * 300),
}


@pytest.mark.parametrize("kind", FILES)
def test_ordinary_files_open(file, kind):
    picture = read_picture(file(FILES[kind]))

    assert picture.getpixel((picture.width // 2, picture.height // 2)) == pytest.approx(RED, abs=1)


def test_inkscapes_pages_are_counted(file):
    pages = '<inkscape:page x="0"/><inkscape:page x="110"/>'

    assert frame_count(file(drawing(pages + box(), 'xmlns:inkscape="urn:inkscape"'))) == 2


def test_a_plain_drawing_has_resvgs_own_pixels_at_4096_since_card_ids_come_from_them(file):
    stops = '<stop stop-color="rgb(10%,50%,90%)"/><stop offset=".7" stop-color="hsl(20,80%,50%)"/>'
    body = f'<linearGradient id="g">{stops}</linearGradient><style>.a{{stroke:navy;opacity:.8}}</style>'
    inset = f'<image width="8" height="8" href="{embedded(red("JPEG"), "image/jpeg")}"/>'
    text = drawing(body + box('class="a" fill="url(#g)" transform="rotate(7)"') + inset)

    stock = Image.open(io.BytesIO(resvg_py.svg_to_bytes(text, width=4096, height=4096, dpi=96)))

    assert digest(read_cutout(file(text)).tobytes()) == digest(stock.tobytes())


def test_a_librarys_own_file_is_drawn_even_with_a_lost_part_but_never_with_what_it_links(file):
    private = file(red("PNG"), "private.png")
    links = image(private) + image(private.as_uri()) + nested(image(private))
    data = drawing(box('fill="blue"') + ANGULAR + links).encode()

    picture = read_picture(file(data, digest(data)), 100)

    assert picture.getpixel((50, 50)) == BLUE
    with pytest.raises(InputError, match="angular gradient"):
        read_picture(file(data))


def test_one_child_serves_every_question_about_a_file_and_its_copies(file, children):
    paths = [file(PLAIN, name) for name in ("logo.svg", digest(PLAIN.encode()))]
    questions = (picture_size, pixel_count, is_cutout, frame_count, lambda path: read_picture(path, 64).size)

    with ThreadPoolExecutor(4) as threads:
        answers = [threads.submit(question, path) for path in paths for question in questions]

    assert [answer.result() for answer in answers] == [(4096, 4096), 4096**2, True, 1, (64, 64)] * 2
    assert len(children) == 1


def test_a_shared_folder_spares_the_next_process_the_drawing_and_forgets_old_ones(file, children, tmp_path):
    (tmp_path / "shared").mkdir()
    os.utime(old := file(b"", "shared/old.png"), (0, 0))
    svg.share_renderings(old.parent)

    first = svg.rendered(file(FIGMA))
    svg._renderings.clear()

    assert svg.rendered(file(FIGMA)) == first
    assert (len(children), old.exists()) == (1, False)


def test_pictures_are_decoded_while_drawings_render(file, monkeypatch):
    rendering, decoded = threading.Barrier(3), threading.Event()

    def held(*arguments, **limits):
        rendering.wait(30)
        decoded.wait(30)
        return run_confined(*arguments, **limits)

    monkeypatch.setattr(svg, "run_confined", held)
    with ThreadPoolExecutor(2) as threads:
        drawings = [threads.submit(read_picture, file(PLAIN + " " * n, f"{n}.svg"), 64) for n in range(2)]
        rendering.wait(30)
        free = tuple(turns._value for turns in picture_reader._decoders(os.getpid()))
        decoded.set()

    assert free == (2, 1)
    assert [future.result().size for future in drawings] == [(64, 64)] * 2


def test_a_filter_that_never_ends_is_stopped_and_not_tried_again_at_once(file, children, monkeypatch):
    monkeypatch.setattr(svg, "MAX_SECONDS", 2)
    path = file(drawing(ENDLESS + box('filter="url(#f)"')))

    for read in (picture_size, read_picture):
        with pytest.raises(InputError, match=r"^logo\.svg takes too long to draw"):
            read(path)

    assert len(children) == 1
    assert not [child for child in psutil.Process().children() if "svg.renderer" in " ".join(child.cmdline())]


def test_a_drawing_that_needs_too_much_memory_at_full_size_comes_at_the_small_one(file, monkeypatch):
    monkeypatch.setattr(svg, "MAX_MEMORY", 300_000_000)
    layers = '<g opacity=".99"><rect width="100" height="100" fill="red"/>' * 8 + "</g>" * 8

    assert picture_size(file(drawing(layers))) == (1024, 1024)


def test_a_drawing_that_needs_too_much_memory_at_any_size_is_refused(file, monkeypatch):
    monkeypatch.setattr(svg, "MAX_MEMORY", 200_000_000)

    with pytest.raises(InputError, match=r"^logo\.svg needs too much memory"):
        read_picture(file(drawing(image(embedded(png_of_zeros(10_000), "image/png")))))


def test_a_huge_embedded_picture_is_refused_from_its_header():
    with pytest.raises(InputError, match="embeds a picture that is too large: the limit is 120 megapixels"):
        drawn(image(embedded(png_of_zeros(30_000, bits=1), "image/png")))


def test_a_file_over_the_limit_is_refused_also_when_it_is_compressed(file):
    with pytest.raises(InputError, match="the limit for an SVG is 20 MB"):
        read_picture(file(gzip.compress(drawing(" " * svg.MAX_BYTES).encode(), 1)))


def test_entities_neither_explode_nor_read_files(file):
    secret = file("red", "secret.txt")
    tens = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))

    for entities in (f'<!ENTITY e0 "laugh">{tens}', f'<!ENTITY e9 SYSTEM "{secret.as_uri()}">'):
        with pytest.raises(InputError, match="damaged"):
            drawable(f"<!DOCTYPE svg [{entities}]>{drawing('<desc>&e9;</desc>')}".encode())


def test_a_crash_ends_only_the_child(tmp_path):
    assert run_confined(["-c", "import os; os._exit(139)"], tmp_path / "log", seconds=60, memory=10**9) == "crashed"


def test_a_child_whose_parent_is_gone_ends_itself(tmp_path):
    (tmp_path / svg.DRAWING).write_text(drawing(ENDLESS + box('filter="url(#f)"')))
    code = f"import runpy, {svg.__name__} as svg; svg.MAX_SECONDS = 0; runpy.run_module('{svg.__package__}.renderer', "
    command = [sys.executable, "-c", code + "run_name='__main__')", tmp_path, "strict"]

    ended = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=60)

    assert (ended.returncode, ended.stderr[:7]) == (1, "Timeout")


@pytest.mark.parametrize(
    ("body", "side"),
    [
        (box(), 4096),
        ('<filter id="f"><feGaussianBlur stdDeviation="1"/></filter><circle r="9" filter="url(#f)"/>', 4096),
        (FIGMA_SHADOW + box('filter="url(#shadow)"'), 1024),
        ('<rect width="100" height="100" style="filter:blur(1px)"/>', 2048),
        ('<filter id="f"><feMorphology radius="4"/></filter>' + box('filter="url(#f)"'), 512),
    ],
    ids=["no filter", "small blur", "shadow", "large blur", "spread"],
)
def test_the_size_follows_the_work_of_the_filters(body, side):
    root = drawable(drawing(body).encode())

    assert affordable_side(root, lambda: pixels(coverage_probe(root), 256)) == side


CSS = r"""red none inherit initial 0 1e999 -1 50% 9px 2rad #f00 #a --a in srgb oklch longer hue from , / ( ) ' \ { } ; :
!important url( var( rgb( color( color-mix( light-dark( calc( rotate( drop-shadow( path( url(#a) url(#b) var(--a)
a.png @media @import rect * ["""
NAMES = "g rect use image symbol defs switch mask pattern filter feImage feDropShadow text svg"
WORDS, TAGS = st.sampled_from(CSS.split()), st.sampled_from(NAMES.split())
VALUES = st.lists(WORDS, max_size=6).map(" ".join)
DECLARATIONS = st.tuples(st.sampled_from([*PROPERTIES, "--a"]), VALUES).map(":".join)
ATTRIBUTES = st.fixed_dictionaries(
    {},
    optional={
        "id": st.sampled_from("ab"),
        "style": st.lists(DECLARATIONS, max_size=3).map(";".join),
        **dict.fromkeys(("fill", "filter", "mask", "width"), VALUES),
        **dict.fromkeys(
            ("href", "xlink:href"), st.sampled_from(["#a", "#b", "#/a", "a.png", "data:,", "data:;base64,A"])
        ),
    },
)


def element(tag, attributes, children):
    spelled = " ".join(f'{name}="{value}"' for name, value in attributes.items())
    return f"<{tag} {spelled}>{''.join(children)}</{tag}>"


SHEETS = st.builds("<style>{}{{{}}}</style>".format, VALUES, DECLARATIONS)
TREES = st.recursive(
    st.builds(element, TAGS, ATTRIBUTES, st.just([])) | SHEETS,
    lambda trees: st.builds(element, TAGS, ATTRIBUTES, st.lists(trees, max_size=3)),
    max_leaves=6,
)


def assert_refused_in_one_line_or_self_contained(data):
    try:
        root = drawable(data)
    except InputError as error:
        message = str(error)
    else:
        links = [link for part in root.iter() for name, link in part.items() if name.endswith("href")]
        ids = {f"#{part.get('id')}" for part in root.iter()}
        assert all(link in ids or link.startswith("data:image/") for link in links)
        return
    assert message.endswith(".")
    assert "\n" not in message


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(TREES, max_size=3))
def test_any_drawing_is_refused_in_one_line_or_links_to_nothing_outside(trees):
    assert_refused_in_one_line_or_self_contained(drawing("".join(trees)).encode())


@settings(derandomize=True, max_examples=500, deadline=None, database=None)
@given(DECLARATIONS)
def test_any_declaration_is_translated_or_refused_in_one_line(declaration):
    assert_refused_in_one_line_or_self_contained(drawing(box(f'style="{declaration}"')).encode())


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.sampled_from([ILLUSTRATOR, INKSCAPE.encode(), FIGMA.encode()]), st.integers(0, 900), st.binary(max_size=3))
def test_any_damage_to_an_export_is_refused_in_one_line_or_harmless(data, place, junk):
    assert_refused_in_one_line_or_self_contained(data[:place] + junk + data[place + 2 :])
