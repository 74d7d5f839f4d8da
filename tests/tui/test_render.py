from baserate.engine.views.values import Cell, Column, Table
from baserate.tui.render import table_text


def test_a_table_that_is_too_wide_uses_short_texts_and_then_narrower_gaps():
    table = Table(
        "",
        [Column("day", left=True), Column("a"), Column("b")],
        [[Cell("thursday", short_text="thu"), Cell("1"), Cell("2")]],
    )
    rows = [table_text(table, width).plain.splitlines()[1] for width in (14, 13, 8)]
    assert rows == ["thursday  1  2", "thu  1  2", "thu 1 2"]
