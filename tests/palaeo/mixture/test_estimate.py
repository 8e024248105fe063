import numpy as np
import pytest
from scipy import optimize, stats

from pollen_lab.palaeo.mixture import paper
from pollen_lab.palaeo.mixture.estimate import Status, estimate
from pollen_lab.palaeo.mixture.model import SizeModel, Tally
from pollen_lab.palaeo.mixture.references import BIRCHES, PAPERS_SPECIES

THREE = BIRCHES.chosen(PAPERS_SPECIES)
WIDTH = THREE.model("width")
EACH = np.eye(3, dtype=bool)


def drawn(shares, grains, seed=0, model=WIDTH):
    random = np.random.default_rng(seed)
    species = random.choice(len(shares), grains, p=shares)
    return random.normal(model.means[species], model.sds[species])


def totals(sizes, model=WIDTH, method="likelihood"):
    return estimate(sizes, model, method, 0).shares.totals(np.eye(len(model.means), dtype=bool))


@pytest.mark.parametrize("shares", [(0.2, 0.5, 0.3), (1, 0, 0), (0, 0.9, 0.1)])
def test_the_fit_is_that_of_em_on_the_grains_themselves(shares):
    sizes = np.append(drawn(shares, 200), [9, 35, 400])
    densities = np.column_stack([stats.norm.pdf(sizes[:, None], WIDTH.means, WIDTH.sds), WIDTH.densities(sizes)[:, -1]])
    weights = np.full(4, 0.25)
    for _ in range(2000):
        weights = (weights * densities / (densities @ weights)[:, None]).mean(axis=0)
    assert WIDTH.fit(WIDTH.tally(sizes))[:, 0] == pytest.approx(weights, abs=0.002)


def test_the_papers_trim_is_applied_twice():
    sizes = kept = np.sort(np.append(drawn((0, 1, 0), 200), [27, 60]))
    for _ in range(2):
        kept = kept[np.abs(stats.zscore(kept, ddof=1)) <= 2.5]
    assert 27 not in kept
    assert sizes[paper.trimmed(Tally(sizes, np.ones((202, 1)))).counts[:, 0] > 0].tolist() == kept.tolist()


@pytest.mark.parametrize("shares", [(0.2, 0.5, 0.3), (1, 0, 0)])
def test_evolution_and_the_bootstraps_solver_find_the_closest_histogram(shares):
    sizes = drawn(shares, 300)
    heights, edges = np.histogram(sizes, 1500, (15, 30), density=True)
    curves = stats.norm.pdf(edges[1:, None] - 0.005, WIDTH.means, WIDTH.sds)
    closest = optimize.nnls(np.vstack([curves, [1e4] * 3]), np.append(heights, 1e4))[0]
    assert paper.evolved_shares(WIDTH, WIDTH.tally(sizes), 0) == pytest.approx(closest, abs=0.005)
    assert paper.closest_shares(WIDTH, WIDTH.tally(sizes))[:, 0] == pytest.approx(closest, abs=0.005)


def test_a_rare_species_is_trimmed_away_only_by_the_papers_method():
    sizes = np.concatenate([drawn((1, 0, 0), 950), drawn((0, 0, 1), 50), [8, 11, 33, 36]])
    assert totals(sizes)[2, 0] == pytest.approx(0.05, abs=0.005)
    assert totals(sizes, method="paper")[2, 0] < 0.02


@pytest.mark.parametrize(
    ("measure", "samples", "least", "most"),
    [
        ("width", 100, 0.88, 0.99),
        *(pytest.param(m, 1000, 0.92, 0.98, marks=pytest.mark.slow) for m in ("width", "area")),
    ],
)
def test_intervals_cover_and_a_true_mixture_is_no_misfit(measure, samples, least, most):
    shares, model = np.array([0.1, 0.55, 0.35]), THREE.model(measure)
    results = [estimate(drawn(shares, 200, seed, model), model, "likelihood", seed) for seed in range(samples)]
    assert np.mean([result.status == Status.OK for result in results]) >= 0.99
    found = np.array([result.shares.totals(EACH) for result in results if result.shares])
    covered = ((found[..., 1] <= shares) & (shares <= found[..., 2])).mean(axis=0)
    assert least <= covered.min() and covered.mean() <= most
    assert found[..., 0].mean(axis=0) == pytest.approx(shares, abs=0.015)


def test_a_species_that_was_not_seen_may_be_there():
    result = estimate(drawn((1, 0, 0), 20), WIDTH, "likelihood", 0)
    assert result.status == Status.SMALL
    assert result.shares.totals(EACH)[2, :3] == pytest.approx([0, 0, 0.161], abs=0.001)


@pytest.mark.parametrize("measure", ["width", "area"])
def test_the_scales_effect_is_that_of_fitting_rescaled_sizes(measure):
    model = THREE.model(measure)
    sizes = drawn((0.3, 0.4, 0.3), 60, model=model)
    larger = totals(sizes * 1.03 ** {"width": 1, "area": 2}[measure], model)
    assert totals(sizes, model)[:, 4] == pytest.approx(larger[:, 0], abs=0.006)
    assert totals(sizes, model)[0, 3] > totals(sizes, model)[0, 0] + 0.05


@pytest.mark.parametrize(
    ("shares", "spoil", "status"),
    [
        ((0.3, 0.4, 0.3), np.round, Status.OK),
        ((0, 1, 0), lambda sizes: sizes * 1.018, Status.POOR_FIT),
        ((0.1, 0.55, 0.35), lambda sizes: sizes * 1.08, Status.MISFIT),
        ((0.1, 0.55, 0.35), lambda sizes: sizes[:60] * 0.9, Status.MISFIT),
        ((0.3, 0.4, 0.3), lambda sizes: sizes * 1.4, Status.MISFIT),
        ((0.3, 0.4, 0.3), lambda sizes: sizes / 0.23, Status.MISFIT),
        ((0.3, 0.4, 0.3), lambda sizes: sizes * 0 + 22.4, Status.MISFIT),
        ((0.3, 0.4, 0.3), lambda sizes: sizes[:9], Status.TOO_SMALL),
    ],
)
def test_sizes_that_do_not_fit(shares, spoil, status):
    result = estimate(spoil(drawn(shares, 200)), WIDTH, "likelihood", 0)
    assert result.status == status
    assert (result.shares is None) == (status in {Status.MISFIT, Status.TOO_SMALL})


def test_alike_species_are_known_only_together():
    model = BIRCHES.model("width")
    shares = estimate(drawn((0.2, 0, 0.6, 0.2), 2000, model=model), model, "likelihood", 0).shares
    humilis, pendula, both, trees = shares.totals(
        np.array([[0, 1, 0, 0], [0, 0, 1, 0], [0, 1, 1, 0], [0, 0, 1, 1]]) > 0
    )
    assert 0.54 < both[1] < 0.6 < both[2] < 0.66
    assert humilis[1:3].tolist() == pendula[1:3].tolist() == [0, both[2]]
    assert trees[1] < 0.2 and trees[2] > 0.78


@pytest.mark.parametrize("method", ["likelihood", "paper"])
def test_two_species_of_one_size_do_not_upset_the_solver(method):
    model = SizeModel(np.array([20.0, 20, 25]), np.ones(3))
    assert totals(drawn((0.5, 0, 0.5), 500, model=model), model, method)[:2, 0].sum() == pytest.approx(0.5, abs=0.06)
