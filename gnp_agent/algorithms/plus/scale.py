"""Which readings are amounts, and how widely those vary."""

from dataclasses import dataclass

import numpy as np

from gnp_agent.envs.interface import Interface

ZERO_REACH = 2.0  # in standard deviations


def weighable(interface: Interface) -> np.ndarray:
    """For each reading, whether it is an amount."""
    return np.array([bool(each.thresholds) or each.ordered for each in interface.judgments])


@dataclass(frozen=True)
class Scale:
    """How the readings vary."""

    mean: np.ndarray
    covariance: np.ndarray

    @classmethod
    def of(cls, interface: Interface) -> "Scale":
        """From the calibration, or else from the range of a whole reading."""
        each = [
            (np.mean(judgment.thresholds), judgment.spread or 1.0)
            if judgment.thresholds
            else (judgment.first + (len(judgment.outcomes) - 1) / 2, len(judgment.outcomes) / 3)
            for judgment in interface.judgments
        ]
        mean, deviation = np.array(each).T.copy()
        return cls(mean, np.diag(deviation**2))

    @property
    def deviation(self) -> np.ndarray:
        return np.sqrt(self.covariance.diagonal())

    @property
    def origin(self) -> np.ndarray:
        """Zero, where a reading comes near that, since a goal often reads as zero. Otherwise its mean."""
        remoteness = (self.mean / (ZERO_REACH * self.deviation)) ** 4
        return self.mean * remoteness / (1 + remoteness)

    def updated(self, readings: np.ndarray, rate: float) -> "Scale":
        """Moved towards `readings[sample, judgment]` by this share."""
        readings = readings[np.isfinite(readings).all(axis=1)]
        if not len(readings):
            return self
        shift, centred = readings.mean(axis=0) - self.mean, readings - readings.mean(axis=0)
        covariance = (1 - rate) * (self.covariance + rate * np.outer(shift, shift))
        covariance += rate * centred.T @ centred / len(readings)
        # A reading that stands still says nothing of its scale.
        varies = np.ptp(readings, axis=0) > 0
        return Scale(
            self.mean + rate * shift,
            np.where(np.outer(varies, varies), covariance, np.diag(self.deviation**2)),
        )
