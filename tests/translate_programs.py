"""Random `step` functions. They use only operations that round exactly, so a kernel must give the very same bits."""

import random

from translate_tools import small_env

INIT = """
self.table = np.array([[3, -1, 4], [1, -5, 9]])
self.moves = {0: (1, 0.5), 1: (-2, 1), 2: (0, -1.5)}
self.scratch = np.zeros(4)
"""
RESET = """
self.x, self.n, self.f, self.o = rng.uniform(-2, 2), int(rng.integers(-6, 7)), np.float32(0.3), None
self.a, self.b, self.k = rng.normal(size=4), rng.random(4, np.float32), rng.integers(-3, 4, 4)
self.scratch[:] = 1
self.items, self.recent = [1, 2.5], collections.deque([0.0], maxlen=3)
self.stack, self.counts, self.small = [1], {"hits": 0, 1: 0.5}, np.array([100, 3, 250, 7], np.uint8)
"""
START = ["u, w, p, q = rng.uniform(-3, 3), int(rng.integers(-4, 5)), self.a, self.b[1:3]"]
RESULT = (
    "(u, w, p, q, self.x, self.n, self.f, 7 if self.o is None else self.o, self.a, self.b, self.k, self.scratch, "
    "self.items, len(self.recent), self.recent[-1], self.recent[0], "
    "len(self.stack), sum(self.stack), list(self.counts.values()), self.small)"
)
SCALARS = ["u", "w", "self.x", "self.n", "self.f"]
ARRAYS = ["p", "self.a", "self.b", "self.k", "self.scratch", "self.small"]


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)

    def one_of(self, *templates, depth=0):
        """A template, with each `{name}` in it filled by the method of that name."""
        writer = self

        class Parts(dict):
            def __missing__(self, name):
                return getattr(writer, name)(depth - 1)

        return self.random.choice(templates).format_map(Parts())

    def variable(self, depth):
        return self.random.choice(SCALARS)

    def vector(self, depth):
        return self.random.choice(ARRAYS)

    def sign(self, depth):
        return self.random.choice("++--*")

    def index(self, depth):
        return self.one_of("0", "-1", "2", "action", "action - 3", "int(self.k[1]) % 4", "self.k[0]")

    def whole(self, depth):
        return self.one_of("action", "-3", "2", "self.k[{index}]", "(int(action) - 2)", "self.table[action % 2, 1]")

    def number(self, depth):
        if depth <= 0:
            return self.one_of(
                "{variable}", "{variable}", "{whole}", "0.1", "-2", "{vector}[{index}]", "q[0]", "self.items[1]"
            )
        return self.one_of(
            "({number} {sign} {number})", "({number} {sign} {number})", "({number} / {number})", "({whole} // {whole})",
            "({number} // 3)", "({number} % -3)", "({whole} % {whole})",
            "-{number}", "abs({number})", "float({number})",
            "min({number}, {number})", "max({number}, 0)", "int({number})", "np.float32({number})", "round({number})",
            "({number} if {condition} else {number})", "({number} or {number})", "({number} + {condition})",
            "np.clip({number}, -1, 2)", "math.sqrt(abs({number}))", "{array}.sum()", "{array}.max()", "rng.random()",
            "self.moves.get(action, (4, 4))[{index} % 2]", "sum(self.recent)", depth=depth,
        )  # fmt: skip

    def array(self, depth):
        if depth <= 0:
            return self.one_of("{vector}", "{vector}[::-1]")
        return self.one_of(
            "({array} {sign} {array})", "({array} {sign} {number})",
            "({array} / 4)", "{array}.copy()", "np.abs({array})",
            "np.where({array} > 0, {array}, {number})", "{array}.astype(np.float32)", "np.roll({array}, 1)",
            "np.array([{number}, 1, {number}, {variable}])", "np.asarray({array}, float)", depth=depth,
        )  # fmt: skip

    def condition(self, depth):
        if depth <= 0:
            return self.one_of("(action == 1)", "(u > 0)", "(u > 2.8)", "(self.o is None)", "(w in (0, 3))")
        return self.one_of(
            "({number} < {number})", "({number} == {whole})", "({condition} and {condition})", "(not {condition})",
            "({condition} or {condition})", "(-1 < {number} <= 1)", "bool(({array} > 1).any())", depth=depth,
        )  # fmt: skip

    def simple(self):
        return self.one_of(
            "{variable} = {number}", "{variable} = {number}", "{variable} {sign}= {number}", "u, w = w, {number}",
            "{vector}[{index}] = {number}", "{vector}[{index}] {sign}= {number}", "p = {array}", "p = {vector}",
            "q = {vector}[1:3]", "q = {vector}[::2]",
            "q {sign}= {whole}", "p {sign}= {whole}", "self.a = {array} * 1.0",
            "self.b += {array}", "self.scratch[1:] = {vector}[:-1]", "self.b[{vector} > 0] = {number}",
            "q = {vector}.reshape(2, 2)[action % 2]", "self.o = {number}",
            "self.o = None", "self.recent.append({number})",
            "self.items[action % 2] = {number}", "self.items = self.items[::-1]", "u = self.o or 2",
            "self.stack.append({whole}) if len(self.stack) < 3 else self.stack.pop(0)", "rng.shuffle({vector})",
            "u = self.stack.pop() if self.stack else {number}",
            "self.stack = [each for each in self.stack if each > u]",
            "self.counts['hits' if {condition} else 1] += {number}", "self.small += np.uint8(action * 60)",
            "w = self.stack.index(w) if w in self.stack else -1", "u = (lambda z: z if z > 0 else w)({number})",
            depth=self.random.choice([1, 2, 2, 3]),
        )  # fmt: skip

    def block(self, size, depth, in_loop=False):
        lines = []
        for _ in range(size):
            kind = self.random.choice(
                ["simple"] * 6 + ["if", "if", "leave", "for", "while", "try"] if depth else ["simple"]
            )
            inner = lambda in_loop=in_loop: [f"    {line}" for line in self.block(2, depth - 1, in_loop)]  # noqa: E731
            condition = self.condition(self.random.choice([0, 1, 2]))
            if kind == "simple":
                lines.append(self.simple())
            elif kind == "if":
                lines += [f"if {condition}:", *inner(), *self.random.choice([[], ["else:", *inner()]])]
            elif kind == "leave":
                ways = ["break", "continue"] * 2 * in_loop + [f"return {RESULT}"]
                lines += [f"if {condition}:", f"    {self.random.choice(ways)}"]
            elif kind == "for":
                lines += [
                    f"for _ in range({self.random.choice(['2', 'action', 'abs(int(self.k[2])) % 11'])}):",
                    *inner(True),
                ]
            elif kind == "while":
                lines += ["while rng.random() < 0.5:", *inner(True), *self.random.choice([[], ["else:", *inner()]])]
            else:
                lines += ["try:", *inner(), "except (ZeroDivisionError, IndexError):", *inner()]
        return lines


def random_step(seed, size=6):
    return "\n".join([*START, *Writer(seed).block(size, depth=2), f"return {RESULT}"])


def random_env(seed):
    return small_env(random_step(seed), RESET, INIT)
