"""The templates of the reports. They share the comparison page's style sheet, and its escaping."""

import jinja2

from pnka.explorer import html

TEMPLATES = html.TEMPLATES.overlay(
    loader=jinja2.ChoiceLoader([jinja2.PackageLoader("pnka.report"), jinja2.PackageLoader("pnka.explorer")])
)
