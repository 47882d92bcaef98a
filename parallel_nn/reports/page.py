"""Self-contained HTML pages. Every value is escaped, so users' names stay text."""

import base64
import io
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2

from parallel_nn import __version__
from parallel_nn.storage.files import publishing

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from PIL.Image import Image


def write_page(path: Path, template_name: str, **values: Any) -> None:
    """Fill a template of `templates/`. Each extends base.html, and may use `number`, `percent` and `thousands`."""
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters.update(number=number, percent=percent, thousands="{:,}".format)
    text = pages.get_template(template_name).render(version=__version__, **values)
    with publishing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", errors="replace")


def embedded(figure: "Figure") -> str:
    """A figure as the `src` of an image, with two pixels to each of a page's."""
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=2 * figure.dpi)
    return embedded_png(picture.getvalue())


def embedded_image(image: "Image") -> str:
    picture = io.BytesIO()
    image.save(picture, "png")
    return embedded_png(picture.getvalue())


def embedded_png(picture: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(picture).decode()


def number(value: Any) -> str:
    """A value of a table's cell: a number to four digits, and anything else as it is."""
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1e4 else f"{value:.4g}"
    if isinstance(value, list | tuple):
        return ", ".join(map(number, value))
    return "-" if value is None else str(value)


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"
