"""The Progress page's chart."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import pandas as pd

from app.shared.charts import COLOURS
from ecbm_core.labelling.accuracy import Accuracy
from ecbm_core.records.projects import Estimate


def against_answers(points: Sequence[Estimate | Accuracy], target: float) -> Any:
    rows = [
        {"Answers": point.answers, "Right": point.estimate, "From": point.low, "To": point.high}
        for point in points
    ]
    lowest = min(target, *(point.low for point in points))
    span = alt.Scale(domain=[max(0, lowest - 0.01), 1], nice=False)
    axis = alt.Axis(format="~%", title="Labels that are right")
    shares = [alt.Tooltip(f"{name}:Q", format=".1%") for name in ("Right", "From", "To")]
    base = alt.Chart(pd.DataFrame(rows), height=250).encode(
        x=alt.X("Answers:Q", axis=alt.Axis(format=",d", tickMinStep=1)),
        tooltip=["Answers:Q", *shares],
    )
    band = base.mark_area(color=COLOURS[0], opacity=0.2).encode(
        y=alt.Y("From:Q", scale=span, axis=axis), y2="To:Q"
    )
    line = base.mark_line(color=COLOURS[0]).encode(y=alt.Y("Right:Q", scale=span, axis=axis))
    aim = alt.Chart(pd.DataFrame({"Right": [target]})).mark_rule(
        color=COLOURS[1], strokeDash=[5, 4]
    )
    return band + line + aim.encode(y=alt.Y("Right:Q", scale=span, axis=axis))
