// Heatmaps with the same rows and columns, on a page that grows to hold every name whole.
#import "common.typ": content, fonts, grey, said

#set page(width: auto, height: auto, margin: 14pt, fill: white)
#set text(font: fonts, size: 9pt)

#let (across, down) = (content.cell_width * 1pt, content.cell_height * 1pt)
#let (width, height) = (content.columns.len() * across, content.rows.len() * down)
#let name(words) = box(text(content.font_size * 1pt, said(words)))

#let row-names = grid(
  columns: 2,
  column-gutter: 8pt,
  align: horizon,
  rotate(-90deg, reflow: true, text(grey, content.row_title)),
  grid(rows: down, align: right + horizon, ..content.rows.map(name)),
)

#let column-names = stack(
  spacing: 8pt,
  grid(
    columns: (across,) * content.columns.len(),
    align: center + top,
    ..content.columns.map(words => rotate(-90deg, reflow: true, name(words))),
  ),
  box(width: width, align(center, text(grey, content.column_title))),
)

#let cells(panel) = box(width: width, height: height, {
  image(panel.file, width: width, height: height, fit: "stretch")
  for (row, column, words, is_dark) in panel.numbers {
    place(top + left, dx: column * across, dy: row * down, box(
      width: across,
      height: down,
      align(center + horizon, text(7.5pt, if is_dark { white } else { black }, words)),
    ))
  }
})

#let scale(panel) = grid(
  columns: 3,
  column-gutter: 4pt,
  align: horizon,
  text(7.5pt, panel.low),
  rect(width: 70pt, height: 7pt, fill: gradient.linear(..panel.colours.map(rgb), space: rgb)),
  text(7.5pt, panel.high),
)

#let heading-of(panel) = pad(top: 6pt, stack(spacing: 5pt, text(10pt, panel.source), scale(panel)))

#let panels = if content.is_stacked {
  let parts = content.panels.map(panel => ([], heading-of(panel), row-names, cells(panel)))
  grid(columns: 2, gutter: 5pt, ..parts.flatten(), [], column-names)
} else {
  let count = content.panels.len()
  grid(
    columns: count + 1,
    column-gutter: (5pt, 14pt),
    row-gutter: 5pt,
    [], ..content.panels.map(heading-of),
    row-names, ..content.panels.map(cells),
    [], ..(column-names,) * count,
  )
}

#context block(width: calc.max(measure(panels).width, 480pt), {
  block(text(13pt, weight: "bold", content.title) + h(8pt) + text(grey, content.formula))
  block(text(grey, content.caption))
  panels
})
