"""The studies. Each has its stages, its computation, its figures and tables, and its claims in one place.

Computing takes arrays and gives tidy tables; drawing takes those tables. docs/extending.md shows how to add a study.
"""

from pnka.studies.claims import Claim, Rule
from pnka.studies.study import Study, register_study
from pnka.studies.subject import Need, Subject

__all__ = ["Claim", "Need", "Rule", "Study", "Subject", "register_study"]
