"""The critical difference diagram matches P1's printed ranks."""

from matplotlib.figure import Figure

from twinsvm.experiments.published import load_published
from twinsvm.experiments.statistics import score_table
from twinsvm_book.ranks import draw_rank_diagram


def test_bars_join_models_within_critical_difference():
    rows = load_published().query("table == 'S.III' and noise_pct == 0")
    ax = Figure().subplots()
    draw_rank_diagram(ax, score_table(rows, by="printed_name"))
    bars = [line.get_xdata() for line in ax.lines if line.get_color() == "k"]
    # Table I's ranks, in groups that span at most the critical difference, 1.256.
    expected = [[1.94, 1.97, 3.14], [3.14, 3.46], [4.79, 5.69]]
    assert [[round(rank, 2) for rank in bar] for bar in bars] == expected
    assert "LS-GBTSVM  1.94" in [text.get_text().strip() for text in ax.texts]
