"""Reads a table that a spreadsheet saved."""

import csv
import io
import re

from culprit_mcp.documents.values import text_of
from shadow.errors import UserError

_SEPARATORS = ",;\t"  # Spreadsheets write semicolons wherever the comma is the decimal mark.


def load_table(content: bytes, name: str) -> list[dict[str, str]]:
    """Its rows, by the names in the first line."""
    text = text_of(content, name)
    if text.lstrip().startswith("```"):
        raise UserError(f"{name} is not a plain table; remove the Markdown fence around it.")
    text = re.sub(r"\A\"?sep=.\"?\n", "\n", text)  # A hint for Excel.
    separator = max(_SEPARATORS, key=text.lstrip().partition("\n")[0].count)
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        rows = [(reader.line_num, row) for row in reader if any(map(str.strip, row))]
    except csv.Error as error:
        raise UserError(f"{name}, line {reader.line_num}, is not valid CSV ({error}); correct its quotes.") from None
    columns = [column.strip() for column in rows[0][1]] if rows else []
    if twice := [column for column in columns if column and columns.count(column) > 1]:
        raise UserError(f"{name} has two columns named {twice[0]!r}; rename one.")
    for line, row in rows:
        if any(map(str.strip, row[len(columns) :])):
            remedy = f"begin the file with the columns' names, and quote a cell that holds {separator!r}"
            raise UserError(f"{name}, line {line}, has more cells than line {rows[0][0]}; {remedy}.")
    padded = (row + [""] * len(columns) for _, row in rows[1:])
    return [{column: cell for column, cell in zip(columns, row, strict=False) if column} for row in padded]
