from pathlib import Path

import pytest

from jupyter_expman import ExpmanError

from .specs import trials_of

TABLE = """name,lr,hidden,dropout,augment
base,0.001,64,0.1,true
deep,0.01,128,0.25,false
wide,0.05,1024,0.5,true
"""


def read(content):
    Path("t.csv").write_text(content, "utf-8")
    return trials_of("t.csv")


@pytest.mark.parametrize(
    "last",
    [
        *(
            f"{label},0.061,1216,0.85,"
            for label in "Total TOTAL total Totals Total: Sum sum Summe Gesamt Somme Totale Итого 合计 Σ".split()  # noqa: SIM905
        ),
        "Grand Total,0.061,1216,0.85,\n,,,,\n\n",
        "Total (3 trials),1,2,3,true",
        "Total,,,,",
        "Mean,0.0203,405.3,0.283,",
        "average,0.02,405,0.28,true",
        "Moyenne :,1,2,3,true",
        "Max,0.05,1024,0.5,",
        ",0.061,1216,0.85,Total",
        ",Sum,1216,0.85,",
        ",0.061,1216,0.85,",
        "Jumlah,0.061,1216,0.85,",
        "Subtotal,0.061,1216,0.85,\nmore,0.1,8,0.1,true",
    ],
)
@pytest.mark.parametrize("is_german", [False, True])
def test_a_summary_row_is_refused_by_its_number(last, is_german):
    content = TABLE + last
    with pytest.raises(ExpmanError, match="row 5 of t.csv.* a summary of the others. Remove it"):
        read(content.replace(",", ";").replace(".", ",") if is_german else content)


@pytest.mark.parametrize(
    "content",
    [
        "lr,hidden,Notes\n0.1,64,\n0.3,128,\n0.2,96,mean",
        ",lr,hidden\n0,0.1,64\n1,0.3,128\nmean,0.2,96",
        "pooling,hidden\nmean,64\nmax,128\nTotal,192",
        "pooling,hidden\nmean,64\nmax,128\nAverage,96",
        "trial,status,lr\n0,complete,0.1\n1,complete,0.3\nmean,,0.2",
    ],
)
def test_a_summary_is_found_wherever_its_label_stands(content):
    with pytest.raises(ExpmanError, match="row 4 of t.csv.* a summary of the others"):
        read(content)


@pytest.mark.parametrize(
    ("content", "last"),
    [
        ("reduction,seed\nnone,1\nmean,2\nsum,3", "sum"),
        ("pooling,lr\ncls,0.1\nmax,0.3\nmean,0.2", "mean"),
        ("pooling,lr\nCls,0.1\nMax,0.3\nMean,0.2", "Mean"),
        ("pooling,lr,hidden\ncls,0.1,64\nattention,0.3,32\naverage,0.2,", "average"),
        ("kind,lr\ncls,0.1\nlast,0.1\naverage,0.1", "average"),
        ("kind,lr,hidden\ncls,0.1,64\nlast,0.3,32\nsum,0.2,", "sum"),
        ("kind,lr\ncls,0.1\ncls,0.3\nmean,0.2\nmean,0.3", "mean"),
        ("norm,lr\nl1,0.1\nl2,0.2\nmax,0.2", "max"),
        ("fill,lr\n0,0.1\n1,0.2\nmean,0.1", "mean"),
        ("loss,lr\npartial,0.1\nlocal,0.2\ntotal,0.1", "total"),
        ("kind,lr\nsum,0.1", "sum"),
        ("name,lr\na,0.1\nb,0.2\n'Total',0.3", "Total"),
        ("name,lr\na,0.1\nb,0.2\nTotal variation,0.3", "Total variation"),
        ("depth,width\n1,10\n2,20\n3,30", 3),
    ],
)
def test_an_honest_trial_is_not_taken_for_a_summary(content, last):
    trials = read(content)
    assert (len(trials), trials[-1][content.partition(",")[0]]) == (content.count("\n"), last)
