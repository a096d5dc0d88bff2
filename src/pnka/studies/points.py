"""All that is known about each input, as a table and as a page to explore."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import pandas as pd

from pnka.compare.comparison import compare
from pnka.compare.folder import for_others
from pnka.compare.page.assembly import page_html
from pnka.compare.scoring import Scoring
from pnka.datasets.stored import load_ids, load_labels, stored_images
from pnka.engine.job import Job
from pnka.engine.stage import Stage, step
from pnka.engine.store import Artifact
from pnka.errors import PnkaWarning
from pnka.measures.matrix import Matrix
from pnka.measures.registry import Measure
from pnka.points.groups import group_table
from pnka.points.points import Points
from pnka.points.thumbnails import data_url
from pnka.report.page import POINTS_PAGE, REPORT_PAGE
from pnka.spreadsheets import write_csv
from pnka.studies.metadata import by_content
from pnka.studies.neighbors import CLAIM_FRACTION, overlap_stage
from pnka.studies.pictures import are_pictures, picture
from pnka.studies.runs import in_pairs, load_runs, right_answers
from pnka.studies.score import Kernel
from pnka.studies.similarity.study import scores_stage
from pnka.studies.subject import Subject

TABLE, PAGE = "points.csv", POINTS_PAGE


@step(version=1)
def list_points(
    job: Job,
    data: Artifact,
    ids: Artifact,
    features: list[Artifact],
    scores: Artifact,
    overlap: Artifact,
    metadata: pd.DataFrame | None,
    column: str,
) -> None:
    """Values that each pair has are means over the pairs. `column` names the scores."""
    classes, points = data.json("classes"), scores.table("points")
    runs = [run.reset_index(drop=True) for _, run in points.groupby("run")]
    table = pd.DataFrame({"id": load_ids(ids).kept(), column: points.groupby("point").pnka.mean()})
    if len(runs) > 1:
        table = table.assign(**{f"{column}_pair_{number}": run.pnka for number, run in enumerate(runs)})
    if classes:
        table["label"] = [classes[label] for label in load_labels(data)]
    named = right_answers(data, load_runs(job, features)) is not None
    for number, predictions in enumerate(run[f"{side}_prediction"] for run in runs for side in ("first", "second")):
        table[f"prediction_{number}"] = [classes[index] for index in predictions] if named else predictions
    table = table.join(runs[0].filter(["all_agree", "all_correct"]))
    table["confidence"] = points.groupby("point").confidence.mean()
    judged = overlap.table("overlap").query(f"metric == 'cosine' and fraction == {CLAIM_FRACTION}")
    table["neighbor_overlap"] = judged.groupby("point").overlap.mean()
    if metadata is not None:
        table = table.join(metadata.rename(columns={name: f"{name} (metadata)" for name in table}))
    job.save_tables({"points": table})
    write_csv(table, job.folder / TABLE, float_format="%.9g")


@step(version=1)
def draw_points(
    job: Job,
    data: Artifact,
    features: list[Artifact],
    listed: Artifact,
    names: list[str],
    layers: list[str],
    kernel: Kernel,
    measure: Measure,
    omit: list[str],
    code: str,
) -> None:
    """The whole study's page, without the columns or "pictures" that `omit` names.

    `code` stands in the key for the source that draws it.
    """
    runs, inputs, table = load_runs(job, features), stored_images(data), listed.table("points")
    # On the page, neighbor_overlap is the overlap of the few neighbors that it lists.
    table = table.rename(columns={"neighbor_overlap": f"overlap of the nearest {CLAIM_FRACTION:.0%}"})
    points = Points.named(table["id"]).with_columns(table.iloc[:, 2:])  # after the id and the score
    if are_pictures(inputs):
        points = replace(points, pictures=lambda row: data_url(picture(inputs, row)))
    names = [name if names.count(name) == 1 else f"{name} ({place})" for place, name in enumerate(names, start=1)]
    matrices = [Matrix.of(model.features, name) for model, name in zip(chain(*runs), names, strict=True)]
    # Groups by a pair's score or by overlap would say nothing, and those by each prediction would repeat one another.
    repeated = table.filter(regex=r"^((pnka|score)_pair_\d+|prediction_\d+|overlap of the nearest .*)$").columns
    group_by = list(group_table(points.columns.drop(columns=repeated), None))
    scoring = Scoring(score=measure.name, kernel=kernel.name, bandwidth=kernel.bandwidth, group_by=group_by)
    facts = {"layer": " and ".join(dict.fromkeys(layers)), "predictions": f"from 0 on, of {', '.join(names)}"}
    with warnings.catch_warnings(action="ignore", category=PnkaWarning):  # the page shows them
        comparison = compare(matrices, points, scoring, facts=facts, pairs=in_pairs(range(len(matrices))))
    page = page_html(for_others(comparison, omit), back=(f"{REPORT_PAGE}#lowest", "Back to the report"))
    (job.folder / PAGE).write_text(page, encoding="utf-8")


def point_stages(subject: Subject, layers: list[str], drawing_code: str, omit: Sequence[str] = ()) -> dict[str, Stage]:
    """By the name of the file that each writes.

    Args:
        layers: A description of each member's representation.
        omit: Columns to leave out of the page, or "pictures". The table keeps them.
    """
    data, score = subject.dataset.images, subject.settings.score
    listed = list_points.of(
        subject.label,
        data=data,
        ids=subject.dataset.ids,
        features=subject.features,
        scores=scores_stage(subject),
        overlap=overlap_stage(subject),
        metadata=None if subject.metadata is None else by_content(subject.metadata),
        column="pnka" if score.is_pnka else "score",
    )
    page = draw_points.of(
        subject.label,
        data=data,
        features=subject.features,
        listed=listed,
        names=[member.name for member in subject.members.values()],
        layers=layers,
        omit=list(omit),
        code=drawing_code,
        **score.arguments,
    )
    return {TABLE: listed, PAGE: page}
