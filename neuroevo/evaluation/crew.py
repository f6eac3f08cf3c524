"""What the parallel evaluator needs of its workers, wherever they are."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Sequence

CLOSING_SECONDS = 10
DEADLY = "took several workers down, one after another"


class Worker:
    """It plays one batch at a time.

    Attributes:
        owner, setup, call: The ids of what it was last sent. It says so if it turns out to lack them.
    """

    owner = setup = call = b""


class Crew(ABC):
    """Carries messages to `batches.answer` in each worker, and brings back the replies.

    Attributes:
        place: Where it is, to follow "stepped in Python, ".
        advice: What a user can do if it fails.
        latency: Roughly the seconds for which a worker waits between two batches.
    """

    place: str
    advice: str
    latency: float

    @abstractmethod
    def hired(self, owner: bytes, jobs: int) -> contextlib.AbstractContextManager[None]:
        """The next three work inside this. Leaving it abandons the messages that have no reply yet."""

    @abstractmethod
    def workers(self) -> Sequence[Worker]:
        """Those that are there now, busy or not."""

    @abstractmethod
    def send(self, worker: Worker, message: bytes) -> None: ...

    @abstractmethod
    def replies(self) -> Sequence[tuple[Worker, bytes | None]]:
        """Waits a while for some. None stands for the reply of a worker that has gone."""

    @abstractmethod
    def release(self, owner: bytes) -> None:
        """Have the workers close a task's envs."""
