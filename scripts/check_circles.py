"""Fails if files of the package import each other in a circle, at run time or only for types."""

import sys
from graphlib import CycleError, TopologicalSorter

import grimp

graph = grimp.build_graph("pnka", exclude_type_checking_imports=False, cache_dir=None)
try:
    TopologicalSorter({module: graph.find_modules_directly_imported_by(module) for module in graph.modules}).prepare()
except CycleError as circle:
    sys.exit(f"These import each other in a circle: {' <- '.join(circle.args[1])}")
print(f"No circle among {len(graph.modules)} files")
