"""The templates of the reports. Everything put into HTML is escaped."""

import re

import jinja2

TEMPLATES = jinja2.Environment(
    # The reports share the comparison page's style sheet.
    loader=jinja2.ChoiceLoader([jinja2.PackageLoader("pnka.report"), jinja2.PackageLoader("pnka.explorer")]),
    autoescape=jinja2.select_autoescape(["html"]),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
# Where a narrow column may break a file's name: between its parts, and not within one.
TEMPLATES.filters["name_parts"] = lambda name: re.split(r"(?<=[/_])|(?=\.)", str(name))
