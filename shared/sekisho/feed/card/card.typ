// The card arrives as JSON, and its strings are never evaluated: markup in them prints as it is.
#let card = json(bytes(sys.inputs.card))
#let (ink, faint, rule, wash) = ("#1c2330", "#5b6575", "#d5d9e0", "#f1f3f6").map(rgb)

#set page(width: 600pt, height: auto, margin: 32pt, fill: white)
#set text(
  font: ("Noto Sans", "Noto Sans Thai", "Noto Sans Arabic", "Noto Sans CJK JP"),
  size: 12pt,
  fill: ink,
  lang: card.language,
)
#set par(leading: 0.95em, spacing: 1.4em)
#set block(spacing: 1.4em)
#set list(spacing: 1.1em)
#set enum(spacing: 1.1em)
#set table(stroke: 0.5pt + rule)

// The CJK font has one weight, so bold is an outline in every script.
#let bold(body) = text(stroke: 0.035em + ink, body)
#let directed(part, body) = {
  set text(dir: if part.rtl { rtl } else { ltr })
  // Korean may break between any two syllables, but reads better when words stay whole.
  // Boxes follow the paragraph's direction, so in Arabic they would reverse the words' order.
  show regex("\p{Hangul}{2,8}"): word => if part.rtl { word } else { box(word) }
  block(width: 100%, body)
}

#let drawn(node) = {
  let kind = node.kind
  if kind == "table" {
    let rows = node.children.map(section => section.children).join()
    let cells = rows.map(row => row.children.map(drawn)).join()
    let columns = rows.first().children.len()
    let (size, inset) = if columns > 4 { (0.7em, 4pt) } else { (0.85em, 8pt) }
    return text(size: size, table(columns: columns, inset: inset, ..cells))
  }
  let parts = node.children.map(drawn)
  let body = [#node.at("text", default: none)#parts.join()]
  if kind == "paragraph" { block(body) }
  else if kind == "heading" { block(above: 1.7em, text(size: 1.15em, bold(body))) }
  else if kind in ("strong", "th") { bold(body) }
  else if kind == "s" { strike(body) }
  else if kind == "link" { text(fill: rgb("#1f55a8"), body) }
  else if kind == "bullet_list" { list(..parts) }
  else if kind == "ordered_list" { enum(start: node.start, ..parts) }
  else if kind == "blockquote" { pad(x: 1em, text(fill: faint, body)) }
  else if kind in ("softbreak", "hardbreak") { linebreak() }
  else if kind == "hr" { line(length: 100%, stroke: rule) }
  else if kind in ("fence", "code_block") {
    block(width: 100%, fill: wash, inset: 8pt, text(size: 0.85em, dir: ltr, body))
  } else { body }
}

#set text(dir: ltr)
#block(width: 100%, fill: ink, inset: 12pt, radius: 4pt, text(fill: white, size: 10pt)[
  An answer from the API. This is not a screenshot of any app or website. \
  #text(lang: "ja")[APIの回答です。アプリやウェブサイトのスクリーンショットではありません。]
])
#text(size: 10pt, fill: faint, card.source)

#block(fill: wash, inset: 14pt, radius: 4pt, directed(card.prompt, bold(card.prompt.text)))
// Few characters can make many lines, so the height has a limit of its own.
#layout(room => {
  let (answer, tallest) = (directed(card.answer, drawn(card.answer)), 8500pt)
  let too-tall = measure(width: room.width, answer).height > tallest
  if too-tall { block(height: tallest, clip: true, answer) } else { answer }
  if too-tall or card.shortened {
    let note = [Shortened to fit. The result that came with this card has the whole answer.]
    block(text(size: 9.5pt, fill: faint, note))
  }
})

#set text(size: 9.5pt)
#if card.references != () {
  line(length: 100%, stroke: rule)
  for reference in card.references {
    let marker = if reference.number != none { "[" + str(reference.number) + "] " }
    directed(reference.title)[#marker#reference.title.text]
    block(above: 0.8em, text(fill: faint, size: 0.9em, reference.url))
  }
}
