"""The site. Its source is the whole repository, so that a link works alike in the site and in the Markdown."""

import logging
import os
import re
import warnings

from sphinx.application import Sphinx

from pnka import __version__

project, release = "pnka", __version__
root_doc = "docs/index"
include_patterns = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "docs/**", "outputs/reference/**README.md"]
exclude_patterns = [".*", "data", "outputs/store", "outputs/site", "outputs/reference/**/tables"]
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_gallery.gen_gallery", "sphinxarg.ext"]

html_theme, html_title = "furo", f"pnka {release}"
html_static_path, html_css_files = ["_static"], ["site.css"]
html_show_copyright = html_copy_source = False
myst_heading_anchors = 3
myst_ref_domains = ["std"]
highlight_language = "text"

default_role = "literal"  # docstrings put names in single backticks
autodoc_member_order, autodoc_typehints = "bysource", "none"
napoleon_use_ivar = True
napoleon_custom_sections = ["Returns"]  # as prose, since Napoleon would take the words before a colon for a type
# Elsewhere such words become a reference that leads nowhere, and fail the build.
nitpicky = True
nitpick_ignore_regex = [("py:class", r"(collections|pandas|pnka\.\w+)\..*")]

sphinx_gallery_conf = {
    "examples_dirs": "examples/tutorials",
    "gallery_dirs": "docs/tutorials",
    "filename_pattern": r"quantizing|fairness|study" if os.environ.get("OFFLINE") else r"\.py",
    "within_subsection_order": "FileNameSortKey",
    "doc_module": "pnka",  # links each call in a tutorial to the reference
    "capture_repr": (),
    "download_all_examples": False,
    "write_computation_times": False,
}


def link_to_built_tutorials(app: Sphinx, name: str, source: list[str]) -> None:
    """The Markdown links to a tutorial's script, and the site to the page that is made of it."""
    source[0] = re.sub(r"examples/tutorials/(\w+)\.py\)", r"docs/tutorials/\1.rst)", source[0])


def setup(app: Sphinx) -> None:
    logging.basicConfig(level=logging.WARNING, force=True)  # or the theme's a11y_pygments makes every library log
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"  # without the builder's paths
    app.connect("source-read", link_to_built_tutorials)
