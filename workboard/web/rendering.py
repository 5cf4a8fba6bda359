"""Making a response: the templates with their filters, and the HTTP status of an error."""

from datetime import timedelta
from pathlib import Path

import jinja2
from starlette.requests import Request
from starlette.responses import HTMLResponse

from workboard.core.errors import InvalidError, RefusedError, UnavailableError, WorkboardError
from workboard.core.text import inert
from workboard.core.units import format_duration, to_minute


def render(request: Request, name: str, status: int = 200, **values: object) -> HTMLResponse:
    """Fill a template, which also gets the `request`, and whether its browser is `paired`."""
    given = {"request": request, "paired": request.scope.get("paired", False), **values}
    return HTMLResponse(_TEMPLATES.get_template(name).render(given), status)


def http_status(error: WorkboardError) -> int:
    if isinstance(error, InvalidError):
        return 404 if error.code == "unknown_row" else 400
    if isinstance(error, RefusedError):
        return 409
    return 503 if isinstance(error, UnavailableError) else 500


def _rough(span: timedelta) -> str:
    """Format a duration in one unit, with no seconds, so that a part of the page with no news is not redrawn."""
    minutes = max(0, span // timedelta(minutes=1))
    if minutes >= 48 * 60:
        return f"{minutes // (24 * 60)}d"
    return f"{minutes // 60}h" if minutes >= 120 else f"{minutes}m" if minutes else "<1m"


_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    # Escaping keeps text from being markup. This keeps it from reordering what stands beside it.
    finalize=lambda value: inert(value) if type(value) is str else value,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters |= {
    "rough": _rough,
    "duration": format_duration,
    "dollars": "${:,.2f}".format,
    "moment": to_minute,
    "number": "{:,}".format,
    "words": lambda name: name.replace("_", " "),
}
_TEMPLATES.tests["web_address"] = lambda url: url.startswith(("https://", "http://"))
