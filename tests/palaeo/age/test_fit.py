import numpy as np
import pandas as pd
import pytest

from pollen_lab.core.errors import UserError
from pollen_lab.palaeo.age.convergence import diagnose
from pollen_lab.palaeo.age.curves import YEARS, load_curve
from pollen_lab.palaeo.age.dates import OPTIONAL, read_dates
from pollen_lab.palaeo.age.fit import fit_ages
from pollen_lab.palaeo.age.kernel import NEARBY
from pollen_lab.palaeo.age.model import read_age_model
from pollen_lab.palaeo.age.settings import AgeSettings


def dates_of(depths, ages, errors, curve="calendar", **more):
    names = [f"D{number}" for number in range(len(depths))]
    columns = {"id": names, "depth": np.array(depths, float), "age": ages, "error": errors, "curve": curve}
    return pd.DataFrame(columns | OPTIONAL | more)


def prior_draws(random, count, knots, thick=5, acc_mean=20, longest_gap=0):
    """Bacon's prior, written apart from the sampler: the years from the top to each knot, and the memory."""
    widths = np.diff(knots)
    memory = random.beta(5, 5, count)
    slopes = random.gamma(1.5, acc_mean / 1.5, (len(widths), count))
    for k in reversed(range(len(widths) - 1)):
        if widths[k] and widths[k + 1]:
            slopes[k] = memory**thick * slopes[k + 1] + (1 - memory**thick) * slopes[k]
    years = np.where(widths[:, None] > 0, slopes * widths[:, None], random.uniform(0, longest_gap, slopes.shape))
    return np.vstack([np.zeros(count), years.cumsum(axis=0)]).T, memory


@pytest.mark.parametrize(("thick", "hiatuses"), [(5, []), (1, [7.5])])
def test_the_posterior_is_that_of_importance_sampling(curves, thick, hiatuses):
    dates = dates_of([0, 6.3, 14], [2000, 2250, 2450], [40, 50, 40], ["calendar", "intcal20", "calendar"])
    dates.loc[1, ["delta_r", "delta_r_sd"]] = 150, 30
    settings = AgeSettings(thick=thick, acc_mean=[20], hiatuses=hiatuses, hiatus_max=200, min_ess=8000)
    model = fit_ages(dates, settings).model

    random, curve = np.random.default_rng(1), load_curve("intcal20")
    knots = model.sections.knots
    ages, memory = prior_draws(random, 300_000, knots, thick, longest_gap=200)
    ages += random.uniform(1400, 2600, (len(ages), 1))
    weights = 1
    for date in dates.itertuples():
        at_date = ages @ [np.interp(date.depth, knots, unit) for unit in np.eye(len(knots))]
        mean, sd = (at_date, 0) if date.curve == "calendar" else (np.interp(at_date, YEARS, curve.age), 15)
        variance = date.error**2 + date.delta_r_sd**2 + sd**2
        weights *= (4 + (date.age - date.delta_r - mean) ** 2 / (2 * variance)) ** -3.5

    exact, drawn = np.column_stack([ages, memory]), np.column_stack([model.knot_ages, model.memory])
    mean = np.average(exact, axis=0, weights=weights)
    sd = np.sqrt(np.average((exact - mean) ** 2, axis=0, weights=weights))
    assert np.abs((drawn.mean(axis=0) - mean) / sd).max() < 0.05
    np.testing.assert_allclose(drawn.std(axis=0), sd, rtol=0.04)


def test_a_core_too_long_for_windows_of_any_size_keeps_its_prior():
    model = fit_ages(dates_of([0], [2000], 40), AgeSettings(bottom=7.5 * NEARBY, acc_mean=[20], step=50)).model
    exact = prior_draws(np.random.default_rng(0), 20_000, model.sections.knots)[0][:, 1:]
    drawn = model.knot_ages[:, 1:] - model.knot_ages[:, :1]
    assert np.abs((drawn.mean(axis=0) - exact.mean(axis=0)) / exact.std(axis=0)).max() < 0.1
    np.testing.assert_allclose(drawn.std(axis=0), exact.std(axis=0), rtol=0.07)


@pytest.mark.slow
def test_intervals_cover_cores_simulated_from_the_prior(curves):
    cores = 300
    random, curve = np.random.default_rng(cores), load_curve("intcal20")
    knots, depths = np.arange(0.0, 51, 5), np.array([0, 12, 27.5, 40])
    ranks = []
    for seed, years in enumerate(prior_draws(random, cores, knots)[0]):
        truth = random.uniform(2000, 9000) + years
        at_dates = np.interp(depths, knots, truth)
        is_radiocarbon = random.random(4) < 0.5
        noise = np.hypot(40, 15 * is_radiocarbon) * np.sqrt(4 / 3) * random.standard_t(6, 4)
        ages = np.where(is_radiocarbon, np.interp(at_dates, YEARS, curve.age), at_dates) + noise
        dates = dates_of(depths, ages, 40, np.where(is_radiocarbon, "intcal20", "calendar"))
        fit = fit_ages(dates, AgeSettings(acc_mean=[20], min_ess=400, step=5, seed=seed))
        ranks.append((fit.model.knot_ages < truth).mean(axis=0)[:-2])
    for claimed in (0.5, 0.8, 0.95):
        covered = (np.abs(np.array(ranks) - 0.5) < claimed / 2).mean()
        print(f"{claimed:.0%} intervals cover {covered:.1%}")
        assert abs(covered - claimed) < 2 * np.sqrt(claimed * (1 - claimed) / cores)


def test_a_slump_takes_no_time_and_a_hiatus_takes_the_jump(tmp_path, told):
    dates = dates_of([0, 20, 25, 50, 70, 90], [1000, 1400, 8000, 1800, 5200, 5600], 20)
    fit = fit_ages(dates, AgeSettings(slumps=[(20, 30)], hiatuses=[60], top=-5))
    mean = fit.ages.set_index("depth")["mean"]
    assert mean[20] == mean[25] == mean[30]
    assert mean[61] - mean[60] == pytest.approx(3000, abs=150)
    assert fit.acc_means == [20, 20] and "slump: D2" in told.text
    fit.save(tmp_path)
    saved = read_age_model(tmp_path)
    np.testing.assert_allclose(saved.summary(mean.index.to_numpy())["mean"], mean)
    assert np.isnan(saved.years_per_cm(np.array([-6.0, 10, 25]))[0]).tolist() == [True, False, True]


def test_an_outlier_is_passed_by_and_named():
    fit = fit_ages(dates_of([0, 10, 20, 20, 30], [1000, 1200, 1400, 3000, 1600], 25), AgeSettings(acc_mean=[20]))
    assert fit.dates["agrees"].tolist() == [True, True, True, False, True]


def test_a_date_near_the_curves_end_is_used_and_named(curves, told):
    fit = fit_ages(dates_of([0, 10], [45_000, 49_300], 300, "intcal20"), AgeSettings(min_ess=200, step=5))
    assert "calibrated only in part: D1." in told.text
    assert 53_000 < fit.ages["median"].iloc[-1] < 56_000


def test_no_age_lies_in_the_future_and_a_seed_repeats():
    runs = [fit_ages(dates_of([20, 40], [100, 500], 30), AgeSettings(top=0)) for _ in range(2)]
    assert runs[0].model.knot_ages.min() >= 1950 - pd.Timestamp.today().year
    pd.testing.assert_frame_equal(runs[0].ages, runs[1].ages)


def test_chains_that_run_out_of_time_say_so(told):
    depths = np.repeat([0, 10, 20, 30, 40], 2)
    dates = dates_of(depths, 1000 + 20 * depths + [-40, 40] * 5, 0.01, t_a=30.0)  # two sharp modes at each depth
    assert not fit_ages(dates, AgeSettings(acc_mean=[20], max_seconds=1e-9)).converged
    assert "did NOT converge" in told.text


@pytest.mark.parametrize(
    ("dates", "settings", "message"),
    [
        (dates_of([5], [100], 10), {}, "one depth"),
        (dates_of([5, 9], [900, 100], 10), {}, "do not grow older"),
        (dates_of([5, 9], [900, 60_000], 10, "intcal20"), {}, "D1 is older than the end of intcal20"),
        (dates_of([5, 9], [100, 900], 10), {"hiatuses": [12]}, "Hiatuses"),
        (dates_of([5, 9], [100, 900], 10), {"slumps": [(8, 6)]}, "Slumps"),
        (dates_of([5, 1e6], [100, 900], 10), {}, "--thick 500"),
        (dates_of([5, 9], [100, 900], 10), {"thick": 0}, "--thick must"),
    ],
)
def test_refusals(curves, dates, settings, message):
    with pytest.raises(UserError, match=message):
        fit_ages(dates, AgeSettings(**settings))


def test_diagnostics_know_slow_and_stuck_chains():
    chains = np.random.default_rng(0).normal(size=(4, 8000, 2))
    for draw in range(1, 8000):
        chains[:, draw, 0] += 0.8 * chains[:, draw - 1, 0]
    chains[0, :, 1] += 1
    ess, r_hat = diagnose(chains)
    assert ess[0] == pytest.approx(32_000 * 0.2 / 1.8, rel=0.15) and r_hat[0] < 1.01
    assert ess[1] < 50 and r_hat[1] > 1.05


@pytest.mark.realdata
@pytest.mark.parametrize("core", ["MSB2K", "RLGH3", "Dengjiacun", "Shaqu2"])
def test_ages_match_rbacon(real_data, monkeypatch, core):
    monkeypatch.setenv("POLLEN_LAB_CURVES", str(real_data / "palaeo/curves"))
    fit = fit_ages(read_dates(real_data / f"palaeo/dates/{core}.csv"), AgeSettings())
    expected = pd.read_csv(real_data / f"palaeo/expected/{core}_ages.csv")
    assert fit.converged and fit.ages["depth"].tolist() == expected["depth"].tolist()
    assert ((fit.ages["mean"] - expected["mean"]).abs() / expected["sd"]).max() < 0.35
    assert (fit.ages.eval("hi95 - lo95") / expected.eval("hi95 - lo95") - 1).abs().mean() < 0.1
