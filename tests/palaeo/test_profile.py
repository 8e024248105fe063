import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import ward_tree

from pollen_lab.core.errors import UserError
from pollen_lab.palaeo.age.model import AgeModel
from pollen_lab.palaeo.age.sections import Sections
from pollen_lab.palaeo.comparison import compare
from pollen_lab.palaeo.counts.table import CountOptions, read_counts
from pollen_lab.palaeo.profile import analyse
from pollen_lab.palaeo.shaqu import STAGE_BOUNDARIES, simulate_shaqu
from pollen_lab.palaeo.zones import coniss


@pytest.fixture
def counts_of(tmp_path):
    def read(columns, **options):
        pd.DataFrame(columns).to_csv(tmp_path / "counts.csv", index=False)
        return read_counts(tmp_path / "counts.csv", CountOptions(**options))

    return read


def test_values_by_hand_and_the_reasons_for_gaps(counts_of):
    laboratory = {"tablets": 2, "spores_per_tablet": 10_000, "volume": 0.5, "marker": [100, 0, 100]}
    columns = {"depth": [0, 10, 20], "age": [0, 200, 400], "Pinus": [30, 5, 0], "Poaceae": [10, 5, 0], "Typha": 60}
    profile = analyse(counts_of(columns | laboratory))
    first = {name: quantity.value.iloc[0].tolist() for name, quantity in profile.quantities.items()}
    assert first == {"percent": [75, 25, 150], "concentration": [12_000, 4000, 24_000], "influx": [600, 200, 1200]}
    assert profile.quantity("concentration").gaps.tolist() == ["", "no marker was counted", ""]
    assert profile.quantity("concentration").value.iloc[1].isna().all()
    assert profile.quantity("percent").value.iloc[2].isna().all() and profile.zoned.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("lacking", "message"),
    [("marker", "--marker"), ("tablets", "--tablets"), ("spores_per_tablet", "--spores-per"), ("volume", "--volume")],
)
def test_the_one_thing_lacking_is_named(counts_of, lacking, message):
    columns = {"depth": [1], "Pinus": 5, "marker": 9, "tablets": 1, "spores_per_tablet": 9000, "volume": 1}
    del columns[lacking]
    with pytest.raises(UserError, match=message):
        analyse(counts_of(columns)).quantity("concentration")


def test_intervals_cover_with_counting_tablet_and_age_error(counts_of):
    random, size = np.random.default_rng(0), 500
    added = random.normal(10_000, 1500, (2, size)).sum(axis=0)
    slopes = random.gamma(30, 20 / 30, (1001, size))  # the last is the truth
    knot_ages = np.pad(slopes[:-1].cumsum(axis=1), ((0, 0), (1, 0)))
    model = AgeModel(Sections(np.arange(size + 1.0), np.empty((0, 2))), knot_ages, np.zeros(1000), 0, size)
    seen = {"Pinus": 15_000, "Poaceae": 25_000, "Typha": 4000, "marker": added}
    columns = {"depth": np.arange(size) + 0.5} | {name: random.poisson(n / 100, size) for name, n in seen.items()}
    amounts = {"tablets": 2, "spores_per_tablet": 10_000, "spores_per_tablet_sd": 1500, "volume_cm3": 2}
    profile = analyse(counts_of(columns, amounts=amounts), model)
    for name, taxon, truth in [
        ("percent", "Pinus", 37.5),
        ("percent", "Typha", 10),
        ("concentration", "Pinus", 7500),
        ("influx", "Pinus", 7500 / slopes[-1]),
    ]:
        quantity = profile.quantity(name)
        assert ((quantity.low[taxon] < truth) & (truth < quantity.high[taxon])).mean() == pytest.approx(0.95, abs=0.027)


def test_coniss_is_wards_method_along_a_chain():
    shares = np.random.default_rng(0).dirichlet(np.ones(6), 30)
    distances = ward_tree(np.sqrt(shares), connectivity=np.eye(30, k=1), return_distance=True)[-1]
    np.testing.assert_allclose(coniss(100 * shares).heights, np.cumsum(distances**2 / 2))


def test_the_synthetic_profile_gives_back_its_truth(tmp_path):
    synthetic = simulate_shaqu(seed=3, grains=400)
    synthetic.save(tmp_path)
    profile = analyse(read_counts(tmp_path, CountOptions(samples=tmp_path / "samples.csv")))
    assert profile.counts.values.shape == (18, 23) and (profile.counts.values.sum(axis=1) == 400).all()
    assert profile.boundaries()[["depth_above", "depth_below"]].mean(axis=1).tolist() == list(STAGE_BOUNDARIES)
    ratio = profile.quantity("concentration").value.sum(axis=1) / synthetic.truth["grains_per_cm3"]
    assert ratio.mean() == pytest.approx(1, abs=0.08)


def test_comparison_by_hand(counts_of):
    manual = counts_of(
        {"sample": ["a", "b", "c"], "depth": [1, 2, 3], "Betula": [50, 20, 1], "Pinus": [50, 80, 1], "Ulmus": 0}
    )
    auto = counts_of({"sample": ["B", "A"], "pinus": [160, 50], "BETULA": [40, 20], "Corylus": [0, 30]})
    result = compare(manual, auto)
    np.testing.assert_allclose(result.errors, [[-30 / 70, 0, 0, 1], [0, 0, 0, 0]])
    assert result.exceeds.to_numpy().tolist() == [[True, False, False, True], [False] * 4]
    assert result.taxa["bias"].tolist() == [-15, 0, 0, 15] and result.taxa["concordance"][1] == 1
    np.testing.assert_allclose(result.samples["bray_curtis"], [0.3, 0])
    assert result.samples["exceeds_counting_error"].tolist() == [True, False]
    with pytest.raises(UserError, match="share no sample"):
        compare(manual, counts_of({"sample": ["x"], "Pinus": 1}))


def test_samples_numbered_from_opposite_ends_are_not_paired(counts_of):
    tables = (counts_of({"sample": names, "depth": [10, 20], "Pinus": [5, 9]}) for names in ([1, 2], [2, 1]))
    with pytest.raises(UserError, match="the depth of another"):
        compare(*tables)


def test_two_counts_of_one_residue_differ_only_by_chance(counts_of):
    random, shares = np.random.default_rng(0), np.arange(1, 9) / 36
    tables = [pd.DataFrame(random.multinomial(grains, shares, 150), columns=list("ABCDEFGH")) for grains in (300, 900)]
    result = compare(*(counts_of(table.assign(depth=table.index)) for table in tables))
    assert 0.02 < (result.p_values < 0.05).mean(axis=None) < 0.06
    assert result.summary()["differences_beyond_counting_error"] <= 2  # of 1,200
    assert 0.01 < result.samples["exceeds_counting_error"].mean() < 0.1


@pytest.mark.realdata
def test_abernethy_zones_are_riojas(real_data):
    profile = analyse(read_counts(real_data / "palaeo/counts/aber_percent.csv"))
    merges, stick, zones = (
        pd.read_csv(real_data / f"palaeo/expected/aber_coniss_{name}.csv") for name in ("merges", "bstick", "zones")
    )
    np.testing.assert_allclose(profile.tree.heights, merges["height"], rtol=0, atol=1e-9)
    np.testing.assert_allclose(profile.tree.broken_stick()["broken_stick"][: len(stick)], stick["bstick"])
    assert profile.boundaries()["depth_above"].tolist() == sorted(zones.query("n_zones == 6")["depth_above"])


@pytest.mark.realdata
def test_lago_pato_concentrations_are_the_published_ones(real_data):
    ours = analyse(read_counts(real_data / "palaeo/counts/LP08_counts.csv")).quantity("concentration").value
    published = pd.read_csv(real_data / "palaeo/expected/LP08_concentration.csv", skiprows=[1, 2, 3])
    np.testing.assert_allclose(ours, published[ours.columns], rtol=0, atol=0.05001)
