-- SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
-- Fit each table on an 80-column page: its widest column wraps, in the room that the others leave.
-- Pandoc's widths are fractions of 70 characters, and allow nothing for the gaps between columns.
local PAGE, GAP = 70, 3

function Table(table)
  local simple = pandoc.utils.to_simple_table(table)
  local widths, widest, room = {}, 1, PAGE + GAP

  for column, header in ipairs(simple.headers) do
    widths[column] = #pandoc.utils.stringify(header)
    for _, row in ipairs(simple.rows) do
      widths[column] = math.max(widths[column], #pandoc.utils.stringify(row[column]))
    end
    widest = widths[column] > widths[widest] and column or widest
    room = room - widths[column] - GAP
  end
  widths[widest] = widths[widest] + math.min(room, 0)
  for column, width in ipairs(widths) do
    simple.widths[column] = width / PAGE
  end
  return pandoc.utils.from_simple_table(simple)
end
