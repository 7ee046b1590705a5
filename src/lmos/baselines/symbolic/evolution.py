"""Genetic programming on islands: one population for each weight of the equivariance penalty."""

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import cycle
from threading import Lock

import numpy as np
from deap import gp

from lmos.baselines.symbolic.evidence import Evidence
from lmos.baselines.symbolic.expressions import System, Tree, constant, grammar
from lmos.baselines.symbolic.fitness import Fitness, Individual, by_cost

SAMPLES = 1024
TOURNAMENT = 4
GENERATIONS = 5
"""In an epoch, after which an island offers its champion and passes it to the next."""
FIRST_LIMIT, GROWTH = 7, 2
"""The size limit grows by epoch, so that validation sees small trees too. On real data they often integrate best."""

_global_random = Lock()


def evolve(
    evidence: Evidence, weights: Sequence[float], population: int, size_limit: int, rng: np.random.Generator
) -> Iterator[System]:
    """Champions without end, from each island in turn."""
    islands = [Island(Fitness(evidence.first(SAMPLES), weight), population, size_limit) for weight in weights]
    champion = tuple(Tree([constant(0.0)]) for _ in evidence.rates.T)
    for island in cycle(islands):
        with _seeded(int(rng.integers(2**63))), np.errstate(all="ignore"):
            champion = island.epoch(champion)
        yield System(champion)


class Island:
    def __init__(self, fitness: Fitness, population: int, size_limit: int) -> None:
        self.fitness, self.population, self.size_limit = fitness, population, size_limit
        self.grammar = grammar(fitness.evidence.points.shape[-1])
        self.members: list[Individual] = []
        self.allowed = min(FIRST_LIMIT, size_limit)

    def epoch(self, migrant: Sequence[Tree]) -> tuple[Tree, ...]:
        """The best system, some generations after the migrant has joined. An empty island descends from it alone."""
        self.members.append(self.fitness.assess(migrant))
        for _ in range(GENERATIONS):
            self.members = [min(self.members, key=by_cost), *(self._child() for _ in range(self.population - 1))]
        self.allowed = min(self.allowed + GROWTH, self.size_limit)
        return min(self.members, key=by_cost).trees

    def _select(self) -> Individual:
        return min(random.choices(self.members, k=TOURNAMENT), key=by_cost)

    def _child(self) -> Individual:
        """One component is varied, sometimes after whole components are exchanged with a mate."""
        parent, mate = self._select(), self._select()
        if random.random() < 0.2:
            parent = self.fitness.assess([random.choice(pair) for pair in zip(parent.trees, mate.trees, strict=True)])
        component = random.randrange(len(parent.trees))
        tree = self._vary(Tree(parent.trees[component]), Tree(random.choice(mate.trees)))
        return self.fitness.graft(parent, component, tree) if len(tree) <= self.allowed else parent

    def _vary(self, tree: Tree, donor: Tree) -> Tree:
        """DEAP's operators change their arguments."""
        subtree = partial(gp.genHalfAndHalf, min_=0, max_=2)
        operators = (
            lambda: gp.cxOnePoint(tree, donor)[0],
            lambda: gp.mutUniform(tree, subtree, self.grammar)[0],
            lambda: gp.mutNodeReplacement(tree, self.grammar)[0],
            lambda: gp.mutInsert(tree, self.grammar)[0],
            lambda: gp.mutShrink(tree)[0],
            lambda: self._add_term(tree, 0, subtree(self.grammar)),
            lambda: self._add_term(tree, random.randrange(len(tree)), gp.genFull(self.grammar, 0, 0)),
            lambda: self._add_term(tree, 0, donor[donor.searchSubtree(random.randrange(len(donor)))]),
        )
        return random.choice(operators)()

    def _add_term(self, tree: Tree, place: int, term: list) -> Tree:
        """A subtree s becomes s + 0 * term. This costs no accuracy, and tuning then finds the term's coefficient."""
        span, named = tree.searchSubtree(place), self.grammar.mapping
        tree[span] = [named["add"], *tree[span], named["mul"], constant(0.0), *term]
        return tree


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """DEAP draws from the `random` module, whose state belongs to the caller, and is shared by threads."""
    with _global_random:
        state = random.getstate()
        random.seed(seed)
        try:
            yield
        finally:
            random.setstate(state)
