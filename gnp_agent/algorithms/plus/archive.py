"""Races proposed graphs on the same episodes, and keeps a champion and the best graph of each size."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from gnp_agent.algorithms.arena import Arena, all_requests
from gnp_agent.algorithms.plus.graphs import Blueprint
from gnp_agent.policies.graph.policy import Graph, GraphPolicy
from gnp_agent.support.checks import require

# An env with at most this many distinct episodes is raced on all of them, so its results are exact.
MOST_EPISODES = 1000
FEWEST_EPISODES, FIRST_PART = 2, 10  # a race begins with at least these, and with a tenth of its longest
# The most that one graph plays: a share of all steps so far, and of those since the last gain.
RACE_SHARE, STALLED_SHARE = 0.02, 0.02
CHEAP_SHARE = 0.001  # of the episodes left
# In standard errors: when a race ends early, and what counts as better or worse when it has run its length.
SURELY_WORSE, SURELY_BETTER, BETTER, WORSE = 1.5, 4.0, 1.0, 1.5
LEAST_GAIN_SHARE = 0.003  # of the return
GAIN_CONFIDENCE = 0.99  # by Student's t, since a false gain misleads the schedule for long
DOUBLING_PRICE = 0.06  # what twice the size must gain, as a share of what is left to gain
MOST_ENTRIES = 24
PERFECT_EPISODES = 30


def is_complete(arena: Arena) -> bool:
    """Whether a search can train on every episode that there is."""
    return (arena.listed_episodes or math.inf) <= MOST_EPISODES


@dataclass(eq=False)
class Entry:
    graph: Graph
    size: int  # its rules and numbers
    source: str  # the name of its proposer
    returns: np.ndarray = field(default_factory=lambda: np.zeros(0))  # in the archive's first episodes
    steps: int = 0  # that those took
    overruled: bool = False  # an action mask had to correct it

    @property
    def length(self) -> float:
        """The mean steps of its episodes; at least one."""
        return max(1.0, self.steps / max(1, len(self.returns)))

    @property
    def pay(self) -> float:
        """Its mean reward for a step."""
        return float(self.returns.sum()) / max(1, self.steps)


class Lead(NamedTuple):
    """One graph's mean return less another's, in the same episodes."""

    mean: float
    error: float  # the standard error; 0 if those are all the episodes


@dataclass
class ArchiveState:
    keys: np.ndarray
    champion: Entry
    # The highest mean return so far. Races are against it, so that small losses cannot add up.
    record: Entry
    milestone: Entry  # the champion at the last gain
    entries: list[Entry] = field(default_factory=list)  # by size, each better than the one before
    gains: int = 0  # how often the champion has passed the milestone by more than chance
    gain_steps: int = 0  # the arena's, at the last gain
    least_size: int = 0  # of the champions since the last gain
    top_return: float = -math.inf  # of any episode in a race
    varied: bool = False  # some graph's returns have differed between episodes


class Archive:
    def __init__(
        self, arena: Arena, rng: np.random.Generator, first: Blueprint, most_judgments: int | None
    ) -> None:
        self.arena, self.complete, self._most_judgments = arena, is_complete(arena), most_judgments
        self._policies: dict[int, GraphPolicy] = {}
        count = arena.listed_episodes or 0
        keys = np.arange(count, dtype=np.uint64) if self.complete else arena.draw(MOST_EPISODES, rng)
        unplayed = self.entry(first, "")
        self.state = ArchiveState(keys, unplayed, unplayed, unplayed)

    @property
    def least_cost(self) -> int:
        """The episodes that an offer needs."""
        return len(self.state.keys) if self.complete else FEWEST_EPISODES

    @property
    def left(self) -> int:
        """The episodes that the budget still has. Where it is in steps, this is an estimate."""
        arena, champion = self.arena, self.state.champion
        length = max(arena.steps / max(1, arena.spent), champion.length)
        return min(arena.left, int(arena.steps_left / length))

    @property
    def seems_perfect(self) -> bool:
        """Whether the champion always gets the highest return yet, in an env where the episodes differ."""
        state, returns = self.state, self.state.champion.returns
        # A constant return of zero or less often comes from doing nothing.
        return bool(
            state.varied and len(returns) >= PERFECT_EPISODES and returns.min() == state.top_return > 0
        )

    def policy(self, entry: Entry) -> GraphPolicy:
        """The same object for as long as the entry is kept."""
        policy = self._policies.get(id(entry.graph))
        if policy is None or policy.parameters is not entry.graph:
            policy = self._policies[id(entry.graph)] = GraphPolicy(self.arena.reader, entry.graph)
            entry.graph = policy.parameters
        return policy

    def entry(self, blueprint: Blueprint, source: str) -> Entry:
        policy = blueprint.simplified().policy(self.arena.reader)
        self._policies[id(policy.parameters)] = policy
        return Entry(policy.parameters, policy.size.rules + policy.size.numbers, source)

    def offer(self, entry: Entry, *, vouched: bool = False) -> Entry:
        """Race a graph, and make it the champion if it deserves that. Returns the archive's entry for it.

        `vouched` says that its proposer prefers it to its earlier graphs, on all the episodes that there are.
        """
        state, source = self.state, entry.source
        entry = self._known(entry)
        self._play(entry, self.least_cost)
        if entry is state.champion or self._is_too_deep(entry):
            return entry
        entry.source = source
        if not len(state.record.returns):
            state.champion = state.record = entry
            self._gain(entry)
        elif self._wins(entry, lead := self._race(entry, state.record)) or (
            vouched and entry.source == state.champion.source
        ):
            state.champion, state.record = entry, entry if lead.mean >= 0 else state.record
            state.least_size = min(state.least_size, entry.size)
            self._play(state.milestone, len(entry.returns))
            if self._is_gain(entry):
                self._gain(entry)
        self._file(entry)
        return entry

    def lead(self, returns: np.ndarray, rivals: np.ndarray) -> Lead:
        """Of one entry's returns over another's, in the episodes that both have played."""
        count = min(len(returns), len(rivals))
        differences = returns[:count] - rivals[:count]
        if count < 2 or (self.complete and count == len(self.state.keys)):
            return Lead(float(differences.mean()) if count else 0.0, 0.0)
        # Where returns vary, the next episode may differ although none has so far.
        error = max(differences.std(ddof=1) / math.sqrt(count), 0.5 * rivals.std() / count)
        return Lead(float(differences.mean()), float(error))

    def price(self, size: int, other: int) -> float:
        """The mean return that a graph of this size must gain over one of the other size."""
        returns = self.state.record.returns
        if self.complete or not len(returns):
            return 0.0
        # The best episode shows what is left to gain, unless luck rules, as in a card game.
        room = min(abs(returns.mean()), returns.max() - returns.mean())
        return DOUBLING_PRICE * room * math.log2(size / other)

    def front(self) -> list[Entry]:
        champion = self.state.champion
        others = [entry for entry in self.state.entries if entry.size != champion.size]
        return sorted([*others, champion], key=lambda entry: entry.size)

    def restore(self, saved: ArchiveState) -> None:
        """Take the state of a checkpoint, which holds a copy of an entry for each place where it stands."""
        require(
            saved.keys.dtype == np.uint64
            and (np.array_equal(saved.keys, self.state.keys) if self.complete else saved.keys.ndim == 1),
            "its episodes are not those of the env",
        )
        self.state = saved
        saved.record, saved.milestone = self._known(saved.record), self._known(saved.milestone)
        saved.entries = [self._known(entry) for entry in saved.entries]
        for entry in self._kept():
            self.policy(entry)  # a policy checks its graph

    def _is_too_deep(self, entry: Entry) -> bool:
        return bool(self._most_judgments and Blueprint.of(self.policy(entry)).depth() > self._most_judgments)

    def _is_gain(self, entry: Entry) -> bool:
        """Whether it has passed the milestone by more than chance, and by enough to matter."""
        lead = self.lead(entry.returns, self.state.milestone.returns)
        chance = stdtrit(max(1, len(entry.returns) - 1), GAIN_CONFIDENCE) * lead.error
        return bool(
            lead.mean > max(chance, LEAST_GAIN_SHARE * abs(entry.returns.mean()) * (not self.complete))
        )

    def _gain(self, entry: Entry) -> None:
        state = self.state
        state.milestone, state.least_size = entry, entry.size
        state.gains, state.gain_steps = state.gains + 1, self.arena.steps

    def _known(self, entry: Entry) -> Entry:
        """The entry that has played this graph, if there is one."""
        return next((each for each in self._kept() if each.graph == entry.graph and len(each.returns)), entry)

    def _kept(self) -> list[Entry]:
        return [self.state.champion, self.state.record, self.state.milestone, *self.state.entries]

    def _play(self, entry: Entry, count: int) -> None:
        """Bring an entry to this many episodes, as far as the budget goes."""
        arena, played = self.arena, len(entry.returns)
        keys = self.state.keys[played : min(count, played + max(self.left, not played))]
        if len(keys):
            results = arena.play(self.policy(entry).policy_batch, keys, all_requests(1, len(keys)))
            entry.returns = np.append(entry.returns, results.returns)
            entry.steps += int(results.steps.sum())
            entry.overruled |= bool(results.overruled.any())
            self.state.top_return = max(self.state.top_return, float(results.returns.max()))
            self.state.varied |= bool(np.ptp(entry.returns))

    def _race(self, entry: Entry, rival: Entry) -> Lead:
        """Play ever more episodes, until the lead is clear or the race has had its share of the steps."""
        arena, price = self.arena, self.price(entry.size, rival.size)
        steps = RACE_SHARE * arena.steps + STALLED_SHARE * (arena.steps - self.state.gain_steps)
        # In compiled games episodes are cheap, so only the budget keeps an early race short.
        cheap = int(CHEAP_SHARE * self.left) if arena.deterministic else 0

        def most() -> int:
            return min(len(self.state.keys), max(cheap, int(steps / max(entry.length, rival.length))))

        count = max(self.least_cost, most() // FIRST_PART)
        while True:
            self._play(entry, count)
            self._play(rival, count)
            lead = self.lead(entry.returns, rival.returns)
            worse = lead.mean + SURELY_WORSE * lead.error < min(0.0, price)
            better = lead.mean - SURELY_BETTER * lead.error > max(0.0, price)
            if worse or better or count >= most() or not self.left:
                return lead
            count = min(2 * count, most())

    def _wins(self, entry: Entry, lead: Lead) -> bool:
        """Whether it should replace the champion, given its lead over the record."""
        champion, record = self.state.champion, self.state.record
        margin = lead.mean - self.price(entry.size, record.size)
        if lead.mean > 0 and margin > BETTER * lead.error:
            return True
        if entry.overruled != champion.overruled:
            # Users' own loops often pass no mask, so a graph that needs none is worth any size.
            return champion.overruled and lead.mean >= -WORSE * lead.error
        in_doubt = lead.error or (not self.complete and entry.size <= champion.size)
        if entry.source == champion.source and in_doubt:
            # A proposer knows more than a short race can show, so its newer graph need only not be worse.
            return margin >= -WORSE * lead.error
        return entry.size < champion.size and margin >= lead.error

    def _file(self, entry: Entry) -> None:
        """Keep the entries that are better than every smaller one."""
        state, kept = self.state, list[Entry]()
        for each in sorted([entry, *state.entries], key=lambda each: each.size):
            if kept and self.lead(each.returns, kept[-1].returns).mean <= 0:
                continue
            if kept and kept[-1].size == each.size:
                kept.pop()
            kept.append(each)
        if len(kept) > MOST_ENTRIES:
            ratios = [kept[index + 1].size / kept[index - 1].size for index in range(1, len(kept) - 1)]
            del kept[1 + int(np.argmin(ratios))]
        state.entries = kept
        alive = {id(each.graph) for each in self._kept()}
        self._policies = {key: policy for key, policy in self._policies.items() if key in alive}
