"""One case on paper: its PDF, and the PNG of where the model looked. The words are those of
`case_description.py`; this module only lays them out."""

from collections.abc import Iterator

from PIL import Image

from ecbm_core.errors import ImageError
from ecbm_core.images.boxes import Box, widened
from ecbm_core.images.encode import to_jpeg
from ecbm_core.printing.blocks import Block, Cell, Column, Heading, Paragraph, Picture, Table
from ecbm_core.printing.typeset import document
from ecbm_core.records.checklists import Checklist, checklists_of, name_within_group
from ecbm_core.records.clock import now
from ecbm_core.records.labels import status_of
from ecbm_core.records.questions import CLASS
from ecbm_core.review import why
from ecbm_core.review.case_description import CaseDescription, describe
from ecbm_core.review.reading import Reading
from ecbm_core.review.where import EvidenceMap

_PIXELS = 1400  # of a picture's longer side
_MOST_VIEWS = 9
_AROUND_EVIDENCE = 0.5  # the margin that is shown round what the model saw, as a share of its side


def case_report(
    reading: Reading, against: str | None = None, evidence: EvidenceMap | None = None
) -> bytes:
    """Return the PDF of what this person has on their screen.

    `against` is the class that "Why this class?" is compared with, and `evidence` is the map of
    where the model looked, if one is shown.
    """
    try:
        size = reading.project.pictures.size(reading.case.image, reading.case.name)
        description = describe(reading, size)
        pictures: list[Block] = [_whole_image(reading, size, description.framing)]
        if reading.case.further_views:
            pictures.append(_views(reading))
        if evidence:
            pictures += [Heading("Where it looked"), _evidence(reading, evidence)]
    except ImageError as error:
        description, pictures = describe(reading, None), [Paragraph(str(error), "warning")]
    blocks = [
        pictures[0],
        *_remarks(description),
        *_class(reading, description),
        *_note(reading),
        *_reasons(reading, against),
        *pictures[1:],
        *_concepts(reading, description),
    ]
    reviewer = reading.review.reviewer
    who = f"As {reviewer} (“you”) has it" if reviewer else "Nobody has reviewed it"
    when = f"{now()[:16].replace('T', ' ')} UTC"
    subtitle = f"{who}; status: {status_of(reading.review)}. Printed {when}. {_model(reading)}"
    return document(reading.case.name, subtitle, blocks)


def evidence_png(reading: Reading, evidence: EvidenceMap) -> bytes:
    """Return the map over its image, with its scale and the names of the case and the model."""
    picture = _evidence(reading, evidence)
    subtitle = f"{reading.case.name}. {_model(reading)}"
    return document("Where the model looked", subtitle, [picture], "png")


def _model(reading: Reading) -> str:
    model = reading.model
    return f"Model {model.name}, version {model.version}." if model else ""


def _whole_image(reading: Reading, size: tuple[int, int], caption: str) -> Picture:
    with reading.project.pictures.opened(reading.case.image, reading.case.name) as image:
        content = to_jpeg(image, longest=_PIXELS)
    drawn = [box for box in (reading.case.box, reading.review.crop) if box]
    return Picture(
        content,
        aspect=_aspect(reading, size),
        outline=_within(reading.seen_box(size), (0, 0, *size)),
        marks=[_within(box, (0, 0, *size)) for box in drawn],
        caption=caption,
    )


def _views(reading: Reading) -> Picture:
    views = reading.case.views
    sheet = reading.project.pictures.side_by_side(views, _PIXELS, _MOST_VIEWS)
    some = f"{_MOST_VIEWS} of the" if len(views) > _MOST_VIEWS else "The"
    content, caption = to_jpeg(sheet, longest=_PIXELS), f"{some} {len(views):,} views of this case."
    return Picture(
        content, aspect=sheet.width / sheet.height, outline=(0, 0, 1, 1), caption=caption
    )


def _evidence(reading: Reading, evidence: EvidenceMap) -> Picture:
    """Enlarge the part that the model saw, with its surroundings, and lay the map over it.

    The image is turned grey, so that only the map has colour.
    """
    image_id, seen = reading.case.views[evidence.view].image, evidence.seen
    whole = reading.project.pictures.size(image_id, reading.case.name)
    shown = left, top, right, bottom = widened(seen, _AROUND_EVIDENCE, whole)
    zoom = _PIXELS / max(right - left, bottom - top)
    size = max(1, round((right - left) * zoom)), max(1, round((bottom - top) * zoom))
    with reading.project.pictures.opened(image_id, reading.case.name) as image:
        picture = image.resize(size, Image.Resampling.BICUBIC, shown).convert("L").convert("RGB")
    x, y, far_x, far_y = (round((edge - shown[i % 2]) * zoom) for i, edge in enumerate(seen))
    wash_size = max(1, far_x - x), max(1, far_y - y)
    wash = evidence.overlay.resize(wash_size, Image.Resampling.BILINEAR)
    picture.paste(wash, (x, y), wash)
    return Picture(
        to_jpeg(picture, longest=_PIXELS),
        aspect=_aspect(reading, size, evidence.view),
        outline=_within(seen, shown),
        caption=evidence.caption,
        scale=evidence.scale,
    )


def _aspect(reading: Reading, size: tuple[int, int], view: int = 0) -> float:
    """Return width over height in the patient, where pixels need not be square."""
    record = reading.project.images.find(reading.case.views[view].image)
    across, down = (record and record.pixel_size) or (1, 1)
    return size[0] * across / (size[1] * down)


def _within(box: Box, shown: Box) -> tuple[float, float, float, float]:
    """Return a box's edges as shares of the part that is shown, cut off at that part's edges."""
    sides = shown[2] - shown[0], shown[3] - shown[1]
    shares = ((edge - shown[i % 2]) / sides[i % 2] for i, edge in enumerate(box))
    left, top, right, bottom = (min(1, max(0, share)) for share in shares)
    return left, top, right, bottom


def _remarks(description: CaseDescription) -> Iterator[Block]:
    for notice in description.notices:
        yield Paragraph(notice.text, "warning")
    if description.summary:
        yield Paragraph(description.summary)


def _note(reading: Reading) -> Iterator[Block]:
    if reading.review.note:
        yield Heading("Note")
        yield Paragraph(reading.review.note)


def _class(reading: Reading, description: CaseDescription) -> Iterator[Block]:
    if CLASS in reading.questions:
        yield Heading(description.verdict.heading, description.verdict.note)
    if description.risk:
        yield Paragraph(description.risk.text)
        yield from [Paragraph(description.risk.basis, "small")] * bool(description.risk.basis)
    if caution := description.cautions.get(CLASS):
        yield Paragraph(caution, "warning")
    if description.classes:
        rows = [[chance.name, chance.figure] for chance in description.classes]
        columns = [Column("Class"), Column("How likely", "before → after your answers")]
        yield Table("classes", description.classes_title, columns, rows)
    if outlook := description.outlook:
        yield Paragraph(f"{outlook.title}. {outlook.chance}.", "small")


def _reasons(reading: Reading, against: str | None) -> Iterator[Block]:
    if len(reading.classes) < 2:
        return
    found = why.explain(reading, against)
    rows = [[part.label, part.words] for part in (*found.parts, found.total)]
    columns = [Column("Finding"), Column("Effect", "on the odds")]
    yield Table("reasons", found.title, columns, rows, note=found.what_would_change_it)


def _concepts(reading: Reading, description: CaseDescription) -> Iterator[Block]:
    rows: list[list[Cell]] = []
    for question in reading.questions.concepts:
        checklist = checklists_of(reading.questions).get(question.name)
        if checklist is None:
            finding = description.findings[question.name]
            likely = finding.percents.get(finding.value or "", "")
            rows.append([question.label, finding.value, likely, _about(question.name, description)])
        elif question is checklist.members[0]:
            rows.append(_checklist(checklist, description))
    for name, (number, _, remark) in description.numbers.items():
        question = reading.questions.numbers[name]
        value = None if number is None else f"{number:.12g} {question.unit}"
        rows.append([question.label, value, "", remark])
    if rows:
        columns = [Column(title) for title in ("Concept", "Value", "How likely", "Remarks")]
        note = "A value is the model's, unless a remark says that you gave or accepted it."
        yield Table("concepts", "Concepts", columns, rows, note=note if reading.after else "")
    if description.concepts_note:
        yield Paragraph(description.concepts_note, "small")


def _about(name: str, description: CaseDescription) -> str:
    remarks = description.findings[name].remark, description.cautions.get(name)
    return " · ".join(filter(None, remarks))


def _checklist(checklist: Checklist, description: CaseDescription) -> list[Cell]:
    """Return one row: the values that are present, and each remark after the values it is of."""
    findings = {member.name: description.findings[member.name] for member in checklist.members}
    present = checklist.present({name: finding.value for name, finding in findings.items()})
    is_complete = all(finding.value for finding in findings.values())
    members_by_remark: dict[str, list[str]] = {}
    for member in checklist.members:
        if remark := _about(member.name, description):
            members_by_remark.setdefault(remark, []).append(name_within_group(member))
    return [
        checklist.label,
        "\n".join(map(name_within_group, present)) or ("none" if is_complete else None),
        "\n".join(findings[member.name].percents.get("yes", "") for member in present),
        "\n".join(f"{', '.join(names)} ({remark})" for remark, names in members_by_remark.items()),
    ]
