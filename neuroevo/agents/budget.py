"""How long to train."""

import math
import numbers
from dataclasses import dataclass
from typing import Literal, get_args

from neuroevo.errors import UsageError, whole_number

type Unit = Literal["timesteps", "evaluations", "seconds"]


@dataclass(frozen=True)
class Budget:
    """An amount of "timesteps", "evaluations" or "seconds"."""

    unit: Unit
    amount: float

    def __str__(self) -> str:
        return f"{self.amount:,.10g} {self.unit}" if self.amount < 1e10 else f"{self.amount:,.0f} {self.unit}"


def checked(budget: object) -> Budget:
    if not (isinstance(budget, Budget) and budget.unit in get_args(Unit.__value__)):
        raise UsageError(
            f'expected a Budget of timesteps, evaluations or seconds, such as Budget("seconds", 5), not {budget!r}'
        )
    return budget_from(**{budget.unit: budget.amount})


def budget_from(
    timesteps: float | None = None, evaluations: float | None = None, seconds: float | None = None
) -> Budget:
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
