"""The compiled Metropolis moves.

A chain's state is the age at each knot between sections, and the memory. One move shifts a run of knots and stretches
the sections on either side to meet it. It disturbs nothing outside that window, so it costs only what lies inside.
Windows of every size are drawn, and each step is scaled to its window, so nothing is tuned while the chain runs.
"""

import math
from typing import NamedTuple

import numba
import numpy as np

compiled = numba.njit(cache=True, nogil=True, error_model="numpy")
inlined = numba.njit(forceinline=True, error_model="numpy")

NEARBY = 100  # sections. In a longer core most windows keep to about this size, so that the cost stays linear


class Prior(NamedTuple):
    """Arrays hold a value per section, from the top down. A hiatus is a section of width 0."""

    width: np.ndarray
    remembers: np.ndarray  # 1 where the slope depends on that of the section below, else 0
    rate: np.ndarray
    shape: float
    thick: float
    memory_a: float
    memory_b: float
    longest_gap: float
    youngest: float


class Evidence(NamedTuple):
    """Arrays hold a value per date, from the top down."""

    section: np.ndarray
    fraction: np.ndarray  # how far down its section the date lies
    age: np.ndarray
    variance: np.ndarray
    t_a: np.ndarray
    t_b: np.ndarray
    curve: np.ndarray  # index into `curves`, or -1 for a calendar date
    curves: np.ndarray  # [curve, year from `curves_start`, (radiocarbon age, variance)]
    curves_start: float
    first_below: np.ndarray  # per knot: the first date in a section below it


@inlined
def _date_energy(dates: Evidence, index: int, knots: np.ndarray) -> float:
    section = dates.section[index]
    expected = knots[section] + dates.fraction[index] * (knots[section + 1] - knots[section])
    variance = dates.variance[index]
    curve = dates.curve[index]
    if curve >= 0:
        position = max(expected - dates.curves_start, 0.0)
        year = min(int(position), dates.curves.shape[1] - 2)
        expected = dates.curves[curve, year, 0]
        expected += (position - year) * (dates.curves[curve, year + 1, 0] - expected)
        variance += dates.curves[curve, year, 1]
    return (dates.t_a[index] + 0.5) * math.log(dates.t_b[index] + (dates.age[index] - expected) ** 2 / (2 * variance))


@inlined
def _innovation(prior: Prior, section: int, knots: np.ndarray, weight: float) -> float:
    """The gamma-distributed part of a section's slope."""
    slope = (knots[section + 1] - knots[section]) / prior.width[section]
    if not prior.remembers[section]:
        return slope
    below = (knots[section + 2] - knots[section + 1]) / prior.width[section + 1]
    return (slope - weight * below) / (1 - weight)


@inlined
def _slope_energy(prior: Prior, start: int, stop: int, knots: np.ndarray, weight: float) -> float:
    """Minus the log prior of these sections. Logarithms are dear, so one is taken of a running product."""
    energy, product = 0.0, 1.0
    for section in range(start, stop):
        if prior.width[section] == 0:
            if not 0 < knots[section + 1] - knots[section] < prior.longest_gap:
                return np.inf
            continue
        scaled = prior.rate[section] * _innovation(prior, section, knots, weight)
        if scaled <= 0:
            return np.inf
        energy += scaled
        product *= scaled
        if not 1e-200 < product < 1e200:
            energy -= (prior.shape - 1) * math.log(product)
            product = 1.0
    return energy - (prior.shape - 1) * math.log(product)


@inlined
def _any_length(random: np.random.Generator, longest: int) -> int:
    """From 1 to `longest`; short ones are the most frequent, as they are cheap and there are many to make."""
    least = 1 / math.sqrt(longest + 1)
    root = least + (1 - least) * random.random()
    return int(1 / (root * root))


@inlined
def _precision(dates: Evidence, top: int, first: int, last: int, bottom: int) -> float:
    """Roughly how tightly the dates in a window hold its shift."""
    precision = 0.0
    for index in range(dates.first_below[top], dates.first_below[bottom]):
        position = dates.section[index] + dates.fraction[index]
        moved = 1.0
        if position < first:
            moved = (position - top) / (first - top)
        elif position > last:
            moved = (bottom - position) / (bottom - last)
        precision += moved * moved / dates.variance[index]
    return precision


class _Move(NamedTuple):
    """Knots `first` to `last` shift, and the sections from `top` and to `bottom` stretch to meet them."""

    top: int
    first: int
    last: int
    bottom: int
    first_shift: float
    last_shift: float


@inlined
def _draw_move(prior: Prior, dates: Evidence, knots: np.ndarray, random: np.random.Generator) -> _Move:
    """The move back must be as likely, so a step's scale depends on nothing that the step changes."""
    sections = len(prior.width)
    span = NEARBY if sections > NEARBY and sections * random.random() > NEARBY else sections
    kind = random.random()
    pivot = int(kind * max(8 * len(dates.age), 2 * sections))
    first = last = int(random.random() * (sections + 1))
    if pivot < len(dates.age):
        first, last = dates.section[pivot], dates.section[pivot] + 1
    elif kind > 0.65:
        first = max(first + 1 - _any_length(random, 2 * span), 0)
        last = min(last - 1 + _any_length(random, 2 * span), sections)
    reach = 2 * _any_length(random, span)
    top = max(first - 1 - int(reach * random.random()), 0)
    bottom = min(last + 1 + int(reach * random.random()), sections)

    step = 2 * random.random() - 1
    usual_duration = prior.thick * prior.shape / prior.rate[min(first, sections - 1)]
    if pivot < len(dates.age):  # a section turns about one of its dates, however precise that is
        turn = 2 * step * usual_duration
        return _Move(top, first, last, bottom, -turn * dates.fraction[pivot], turn * (1 - dates.fraction[pivot]))
    stretched = math.sqrt(max(first - top + bottom - last, 1))
    if top < first and last < bottom:
        scale = (knots[first] - knots[top] + knots[bottom] - knots[last]) / stretched
    else:
        scale = 3 * stretched * usual_duration
    if random.random() < 0.7:  # the other steps ignore the dates, to leap from one mode to another
        scale /= math.sqrt(1 + scale * scale * _precision(dates, top, first, last, bottom) / 25)
    return _Move(top, first, last, bottom, scale * step, scale * step)


@inlined
def _stretch(knots: np.ndarray, trial: np.ndarray, top: int, bottom: int) -> float:
    """Fits the knots between two that are placed in `trial`, and returns minus the log Jacobian."""
    if bottom - top < 2:
        return 0.0
    factor = (trial[bottom] - trial[top]) / (knots[bottom] - knots[top])
    for knot in range(top + 1, bottom):
        trial[knot] = trial[top] + factor * (knots[knot] - knots[top])
    return (top + 1 - bottom) * math.log(factor) if factor > 0 else np.inf


@inlined
def _copy(source: np.ndarray, target: np.ndarray, start: int, stop: int) -> None:
    for index in range(start, stop):
        target[index] = source[index]


@compiled
def _move_knots(
    prior: Prior, dates: Evidence, knots: np.ndarray, weight: float, heat: float, random: np.random.Generator
) -> None:
    trial = knots.copy()
    energies = np.array([_date_energy(dates, index, knots) for index in range(len(dates.age))])
    trial_energies = energies.copy()
    for _ in range(4 * len(prior.width)):
        top, first, last, bottom, first_shift, last_shift = _draw_move(prior, dates, knots, random)
        for knot in range(first, last):
            trial[knot] += first_shift
        trial[last] += last_shift
        change = _stretch(knots, trial, top, first) + _stretch(knots, trial, last, bottom)
        start = max(top - 1, 0)  # the section above remembers this window's first
        change += _slope_energy(prior, start, bottom, trial, weight)
        if change < np.inf and trial[0] >= prior.youngest:
            change -= _slope_energy(prior, start, bottom, knots, weight)
            for index in range(dates.first_below[top], dates.first_below[bottom]):
                trial_energies[index] = _date_energy(dates, index, trial)
                change += heat * (trial_energies[index] - energies[index])
            if change < random.standard_exponential():
                _copy(trial, knots, top, bottom + 1)
                _copy(trial_energies, energies, dates.first_below[top], dates.first_below[bottom])
                continue
        _copy(knots, trial, top, bottom + 1)


@inlined
def _misfit(dates: Evidence, knots: np.ndarray) -> float:
    energy = 0.0
    for index in range(len(dates.age)):
        energy += _date_energy(dates, index, knots)
    return energy


@compiled
def _move_memory(
    prior: Prior, dates: Evidence, knots: np.ndarray, memory: float, heat: float, random: np.random.Generator
) -> float:
    """Two moves: holding the ages, which suits a closely dated core, and the innovations, which suits a sparse one."""
    sections = len(prior.width)
    for hold_ages in (True, False):
        proposed = memory + random.normal() * (1 / sections if hold_ages else 0.3) ** 0.5 / 2
        if not 0 < proposed < 1:
            continue
        old, new = memory**prior.thick, proposed**prior.thick
        change = (1 - prior.memory_a) * math.log(proposed / memory)
        change += (1 - prior.memory_b) * math.log((1 - proposed) / (1 - memory))
        trial = knots.copy()
        if hold_ages:
            change += _slope_energy(prior, 0, sections, knots, new) - _slope_energy(prior, 0, sections, knots, old)
            change += prior.remembers.sum() * math.log((1 - new) / (1 - old))
        else:
            slope = 0.0
            for section in range(sections - 1, -1, -1):
                duration = knots[section + 1] - knots[section]
                if prior.width[section] > 0:
                    weight = new * prior.remembers[section]
                    slope = weight * slope + (1 - weight) * _innovation(prior, section, knots, old)
                    duration = slope * prior.width[section]
                trial[section] = trial[section + 1] - duration
            offset = knots[0] - trial[0]
            for knot in range(sections + 1):
                trial[knot] += offset
            change += heat * (_misfit(dates, trial) - _misfit(dates, knots))
        if change < random.standard_exponential():
            memory = proposed
            _copy(trial, knots, 0, sections + 1)
    return memory


@compiled
def advance(
    prior: Prior, dates: Evidence, state: np.ndarray, heats: np.ndarray, thin: int, random: np.random.Generator
) -> np.ndarray:
    """Moves `state` (knot ages, then memory) on, and returns a draw for each of `heats`, the weight of the dates."""
    draws = np.empty((len(heats), len(state)))
    knots = state[:-1]
    for draw, heat in enumerate(heats):
        for _ in range(thin):
            _move_knots(prior, dates, knots, state[-1] ** prior.thick, heat, random)
            state[-1] = _move_memory(prior, dates, knots, state[-1], heat, random)
        _copy(state, draws[draw], 0, len(state))
    return draws
