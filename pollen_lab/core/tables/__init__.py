"""The one reader and writer of tables: CSV with any separator, and Excel.

table = read_table(path, expected=["sample", "depth"])
samples = table.text(table.require("sample", "sample name"))
depths = table.numbers(table.require("depth", "depth cm"))
"""

from pollen_lab.core.tables.table import Table, column_key, read_table, write_table

__all__ = ["Table", "column_key", "read_table", "write_table"]
