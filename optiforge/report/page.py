"""A page: a list of sections, rendered into one file."""

from dataclasses import dataclass
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from optiforge.files import PathLike, write_bytes
from optiforge.report.texts import cell


@dataclass(frozen=True)
class Section:
    template: str
    title: str
    content: dict[str, Any]


def write_page(path: PathLike, sections: list[Section | None], **context: Any) -> None:
    """Every template sees the `context`, which holds at least the `title`, the `study` and the number of `runs`."""
    templates = Environment(
        loader=PackageLoader("optiforge.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["cell"] = cell
    page = templates.get_template("page.html").render(
        **context, sections=list(filter(None, sections)), plotly=get_plotlyjs()
    )
    write_bytes(path, page.encode())
