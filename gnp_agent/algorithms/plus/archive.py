"""Races proposed graphs on the same episodes, and keeps a champion and the best graph of each size."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakKeyDictionary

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
# In standard errors: what counts as worse, as better after a whole race, and as better before its end.
WORSE, BETTER, SURELY_BETTER = 1.5, 1.0, 4.0
LEAST_GAIN_SHARE = 0.003  # of the return
GAIN_CONFIDENCE = 0.99  # by Student's t, since a false gain misleads the schedule for long
DOUBLING_PRICE = 0.06  # what twice the size must gain, as a share of what is left to gain
MOST_DOUBLINGS = 2  # that have a price, or else doing nothing could beat a large graph that works
MOST_ENTRIES = 24
TIE_EPISODES = 16  # in fewer, a graph that is only smaller may hide a failure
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
        self._policies = WeakKeyDictionary[Entry, GraphPolicy]()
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
    def progress(self) -> tuple[int, int]:
        """This changes when the champion gains, or becomes the smallest since its last gain."""
        return self.state.gains, self.state.least_size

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
        if entry not in self._policies:
            self._policies[entry] = GraphPolicy(self.arena.reader, entry.graph)
        return self._policies[entry]

    def entry(self, blueprint: Blueprint, source: str) -> Entry:
        policy = blueprint.simplified().policy(self.arena.reader)
        entry = Entry(policy.parameters, policy.size.rules + policy.size.numbers, source)
        self._policies[entry] = policy
        return entry

    def offer(self, entry: Entry, *, revises: bool = False, vouched: bool = False) -> Entry:
        """Race a graph, and make it the champion if it deserves that. Returns the archive's entry for it.

        `revises` says that it is a later form of the champion. With `vouched`, its proposer has also found it
        preferable on all the episodes that there are.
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
        elif self._wins(entry, lead := self._race(entry, state.record), revises) or (revises and vouched):
            state.champion, state.record = entry, entry if lead.mean >= 0 else state.record
            state.least_size = min(state.least_size, entry.size)
            self._play(state.milestone, len(entry.returns))
            if self._is_gain(entry):
                self._gain(entry)
        elif not self.complete:
            self._retest(len(entry.returns))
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
        doublings = float(np.clip(math.log2(size / other), -MOST_DOUBLINGS, MOST_DOUBLINGS))
        return DOUBLING_PRICE * room * doublings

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

    def _longest_race(self, entry: Entry, rival: Entry) -> int:
        """The episodes that use up a race's share of the steps."""
        arena = self.arena
        steps = RACE_SHARE * arena.steps + STALLED_SHARE * (arena.steps - self.state.gain_steps)
        # In compiled games episodes are cheap, so only the budget keeps an early race short.
        cheap = int(CHEAP_SHARE * self.left) if arena.deterministic else 0
        return min(len(self.state.keys), max(cheap, int(steps / max(entry.length, rival.length))))

    def _race(self, entry: Entry, rival: Entry) -> Lead:
        """Play ever more episodes, until the lead is clear or the race has had its share of the steps."""
        price = self.price(entry.size, rival.size)
        count = max(self.least_cost, self._longest_race(entry, rival) // FIRST_PART)
        while True:
            self._play(entry, count)
            self._play(rival, count)
            lead, most = self.lead(entry.returns, rival.returns), self._longest_race(entry, rival)
            worse = lead.mean + WORSE * lead.error < min(0.0, price)
            better = lead.mean - SURELY_BETTER * lead.error > max(0.0, price)
            if worse or better or count >= most or not self.left:
                return lead
            count = min(2 * count, most)

    def _retest(self, more: int) -> None:
        """Play the champion some more, since it may have won by luck. The record may take its place."""
        state = self.state
        champion, record = state.champion, state.record
        for entry in (champion, record):
            self._play(entry, min(len(champion.returns) + more, self._longest_race(champion, record)))
        lead = self.lead(champion.returns, record.returns)
        behind = lead.mean + WORSE * lead.error < min(0.0, self.price(champion.size, record.size))
        if behind and champion.overruled >= record.overruled:
            state.champion = record

    def _wins(self, entry: Entry, lead: Lead, revises: bool) -> bool:
        """Whether it should replace the champion, given its lead over the record."""
        champion, record = self.state.champion, self.state.record
        margin = lead.mean - self.price(entry.size, record.size)
        if lead.mean > 0 and margin > BETTER * lead.error:
            return True
        if entry.overruled != champion.overruled:
            # Users' own loops often pass no mask, so a graph that needs none is worth any size.
            return champion.overruled and lead.mean >= -WORSE * lead.error
        in_doubt = lead.error or (not self.complete and entry.size <= champion.size)
        if revises and in_doubt:
            # A proposer knows more than a short race can show, so its newer graph need only not be worse.
            return margin >= -WORSE * lead.error
        proven = self.complete or len(entry.returns) >= TIE_EPISODES
        return entry.size < champion.size and margin >= lead.error and proven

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
