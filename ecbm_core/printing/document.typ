// A PDF or a PNG from the blocks of blocks.py.
#import "common.typ": content, fonts, grey, said

#let colours = (
  "#14968a", "#d97706", "#8b6cf6", "#2563eb", "#db2777", "#4d7c0f", "#78350f", "#000000",
).map(rgb)
#let hairline = 0.4pt + luma(190)

#set document(title: content.title)
#set page(paper: "a4", margin: 1.8cm, footer: context align(right, text(
  8pt, grey, counter(page).display("1 / 1", both: true),
)))
#set page(width: 13.2cm, height: auto, margin: 0.6cm, footer: none) if not content.is_paged
#set text(font: fonts, size: 9.5pt, ligatures: false)
// A long file name has no space to break at.
#show regex("[!-~]{28,}"): word => word.text.clusters().join(h(0.001pt))

#let titled(title, term, size) = block(sticky: true, above: 1.5em, below: 0.8em, {
  text(size, weight: "bold", title)
  if term != "" { linebreak() + text(8pt, grey, term) }
})

#let paragraph(part) = {
  // Each line on its own, since a note may change its direction from one to the next.
  let lines = part.text.split("\n").map(line => block(width: 100%, spacing: 0.65em, said(line)))
  if part.style == "warning" {
    block(fill: rgb("#fef3c7"), inset: 7pt, radius: 3pt, width: 100%, lines.join())
  } else if part.style == "small" {
    block(text(8pt, grey, lines.join()))
  } else {
    block(lines.join())
  }
}

#let table-of(part) = block(breakable: part.rows.len() > 12, above: 1.5em, {
  titled(part.title, part.term, 10.5pt)
  set text(if part.columns.len() > 7 { 7.5pt } else { 8.5pt })
  let two-lines((first, second), weight: "regular") = {
    text(weight: weight, first)
    if second != "" { linebreak() + text(0.88em, grey, second) }
  }
  table(
    columns: part.columns.len(),
    align: (x, _) => if part.is_text.at(x) { left } else { right },
    stroke: (_, y) => (bottom: if y == 0 { 0.8pt } else { hairline }),
    inset: 4pt,
    table.header(..part.columns.map(two-lines.with(weight: "bold"))),
    ..part.rows.map(row => row.map(cell => table.cell(breakable: false, two-lines(cell)))).flatten(),
  )
  if part.note != "" { block(above: 0.7em, text(8pt, grey, part.note)) }
})

#let colour-scale((title, stops, ticks)) = {
  set text(8pt)
  let width = 5cm
  // The colours are translucent, and PDF viewers draw no gradient of such.
  let over-grey(stop) = {
    let (..channels, alpha) = rgb(stop).components()
    color.mix((rgb(..channels), alpha), (rgb("#808080"), 100% - alpha), space: rgb)
  }
  let bar = rect(width: width, height: 8pt, fill: gradient.linear(..stops.map(over-grey), space: rgb))
  let labels = box(width: width, ticks.join(h(1fr)))
  grid(columns: 2, column-gutter: 8pt, row-gutter: 3pt, align: horizon, title, bar, [], labels)
}

#let picture(part) = block(breakable: false, {
  let height = calc.min(12cm / part.aspect, if content.is_paged { 7cm } else { 12cm })
  let width = height * part.aspect
  let frame((left, top, right, bottom), stroke) = place(
    start + std.top, dx: left * width, dy: top * height,
    rect(width: (right - left) * width, height: (bottom - top) * height, stroke: stroke),
  )
  block(width: width, height: height, {
    image(part.jpeg, width: width, height: height, fit: "stretch")
    frame(part.outline, 1.5pt + white)
    frame(part.outline, (paint: black, thickness: 0.8pt, dash: "dashed"))
    for mark in part.marks { frame(mark, 1pt + colours.first()) }
  })
  if part.caption != "" { block(above: 0.7em, part.caption) }
  if part.scale != none { block(above: 0.7em, colour-scale(part.scale)) }
})

#let dot(x, y, colour) = place(dx: x - 2.5pt, dy: y - 2.5pt, circle(radius: 2.5pt, fill: colour))
#let tick(x, y, words) = place(dx: x - 1cm, dy: y, box(width: 2cm, align(center, text(7.5pt, words))))

#let intervals(part) = {
  titled(part.title, "", 10.5pt)
  let width = 7cm
  let lowest = calc.floor(calc.min(0, ..part.rows.map(row => row.low)) * 4) / 4
  let x(value) = (value - lowest) / (1 - lowest) * width
  let marks = range(int(lowest * 4), 5).map(i => i / 4)
  let bar(row) = box(width: width, height: 12pt, {
    for mark in marks { place(dx: x(mark), line(angle: 90deg, length: 12pt, stroke: hairline)) }
    place(line(start: (x(row.low), 6pt), end: (x(row.high), 6pt), stroke: 1.2pt + colours.first()))
    dot(x(row.value), 6pt, colours.first())
  })
  set text(8.5pt)
  grid(
    columns: (auto, width, 3.6cm),
    column-gutter: 12pt,
    inset: (y: 1.5pt),
    align: (right + horizon, horizon, left + horizon),
    ..part.rows.map(row => (row.name, bar(row), row.text)).flatten(),
    [],
    box(width: width, height: 10pt, for mark in marks { tick(x(mark), 2pt, str(mark)) }),
  )
}

#let roc(part) = block(breakable: false, above: 1.5em, {
  titled(part.title, "ROC curve", 10.5pt)
  let side = 7cm
  let at((x, y)) = (x * side, (1 - y) * side)
  let colour(i) = colours.at(calc.rem(i, colours.len()))
  let badge(i) = circle(radius: 4.5pt, inset: 0pt, fill: colour(i + part.curves.len()), align(
    center + horizon, text(5.5pt, white, str(i + 1)),
  ))
  let chart = box(width: side, height: side, stroke: hairline, {
    place(line(start: at((0, 0)), end: at((1, 1)), stroke: (paint: grey, dash: "dotted")))
    for (i, points) in part.curves.values().enumerate() {
      let (first, ..others) = points.map(at)
      place(curve(stroke: 1.2pt + colour(i), curve.move(first), ..others.map(curve.line)))
    }
    for (i, point) in part.dots.values().enumerate() {
      let (x, y) = at(point)
      place(dx: x - 4.5pt, dy: y - 4.5pt, badge(i))
    }
    for i in range(5) {
      tick(side * i / 4, side + 4pt, str(25 * i) + "%")
      tick(-13pt, side * (1 - i / 4) - 3pt, str(25 * i) + "%")
    }
  })
  let legend = {
    for (i, name) in part.curves.keys().enumerate() {
      block(box(line(length: 12pt, stroke: 1.2pt + colour(i)), baseline: -2pt) + " " + name)
    }
    for (i, name) in part.dots.keys().enumerate() { block(box(badge(i), baseline: 1.5pt) + " " + name) }
    block(text(grey)[The dotted line is guessing.])
  }
  set text(8.5pt)
  grid(
    columns: (auto, side, 1fr),
    column-gutter: (28pt, 20pt),
    row-gutter: 18pt,
    inset: (top: 4pt),
    grid.cell(align: horizon, rotate(-90deg, reflow: true)[Found (sensitivity)]), chart, legend,
    [], align(center)[False alarms (1 − specificity)],
  )
})

#block(text(16pt, weight: "bold", content.title))
#block(text(8.5pt, grey, content.subtitle + "\n" + content.disclaimer))

#let draw = (
  Heading: part => titled(part.text, part.term, 13pt),
  Paragraph: paragraph,
  Table: table-of,
  Picture: picture,
  Intervals: intervals,
  Roc: roc,
)
#for part in content.blocks { draw.at(part.kind)(part) }
