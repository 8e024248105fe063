import pandas as pd

from pollen_lab.reports.table_text import latex, markdown

CELLS = pd.DataFrame({"Row": [r"a_b 5% <script> | \input{x}"], "F1": ["0.5 ± 0.1"]})


def test_names_stay_text_in_latex():
    row = r"a\_b 5\% \textless{}script\textgreater{} \textbar{} \textbackslash{}input\{x\} & 0.5 $\pm$ 0.1 \\"
    assert row in latex("T", CELLS, []).splitlines()


def test_a_row_does_not_join_the_line_break_before_it():
    lines = latex("T", pd.DataFrame({"Row": ["*a $x$", "[b]"]}), []).splitlines()
    assert {r"{*}a \$x\$ \\", r"{[}b{]} \\"} <= set(lines)


def test_names_stay_text_in_markdown():
    assert r"| a\_b 5% \<script\> \| \\input{x} | 0.5 ± 0.1 |" in markdown("T", CELLS, []).splitlines()
