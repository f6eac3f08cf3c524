"""How long to train."""

import math
import numbers
from dataclasses import dataclass
from typing import Literal, TypeAlias

from neuroevo.errors import UsageError, whole_number

Unit: TypeAlias = Literal["timesteps", "evaluations", "seconds"]


@dataclass(frozen=True)
class Budget:
    unit: Unit
    amount: float

    def __str__(self) -> str:
        return f"{self.amount:,.10g} {self.unit}" if self.amount < 1e10 else f"{self.amount:,.0f} {self.unit}"


def budget_from(timesteps: float | None, evaluations: float | None, seconds: float | None) -> Budget:
    """The one budget that is given."""
    amounts: dict[Unit, float | None] = {"timesteps": timesteps, "evaluations": evaluations, "seconds": seconds}
    given = [(unit, amount) for unit, amount in amounts.items() if amount is not None]
    if len(given) != 1:
        found = " and ".join(unit for unit, _ in given) or "none"
        raise UsageError(f"give exactly one budget, in timesteps, evaluations or seconds; got {found}")
    [(unit, amount)] = given
    if unit != "seconds":
        return Budget(unit, whole_number(f"a budget in {unit}", amount))
    if not (isinstance(amount, numbers.Real) and amount > 0 and math.isfinite(amount)):
        raise UsageError(f"a budget in seconds must be a positive number, not {amount!r}")
    return Budget(unit, float(amount))
