"""Reading and encoding tables as people save them. Nothing ambiguous is guessed: an error names the option to give.

`reader.read_table` takes a file through these steps, under the user's `options`.

1. `loading` gets named columns of cells. Parquet has them already. Text (`records`) and xlsx (`workbook`) give lines
   of cells, in which `layout` finds the `header` (judged from the `first_rows`), the `rows` and the columns' `names`.
2. `columns` gives each column its type. It sets the missing `cells` apart, has `detection` say which of the `kinds`
   the rest are, and parses them as `numbers`, `dates` or `categories`.
3. `totals` refuses a row that sums up the others.

What was decided is kept as a `reading`, so that a later table is read the same way. Then `splitting` holds rows out,
and `encoding` makes a matrix of the columns that pass `screening`. `spreadsheet` writes tables.
"""
