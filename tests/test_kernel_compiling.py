"""What happens around the compiler: interrupts, and the clock that leaves it out."""

import signal
import sys
import threading
import time

import pytest
from numba.core import codegen, event
from numba.core.compiler_lock import global_compiler_lock

from gym_compiled.jit import compile_clock, compiled, helper, working_time


@pytest.fixture(params=[signal.SIGINT, signal.SIGTERM])
def stop(request):
    before = signal.signal(request.param, signal.default_int_handler)
    yield request.param
    assert signal.signal(request.param, before) is signal.default_int_handler


def uncached():
    scope = {"helper": helper}
    exec("@helper\ndef inner(): return 5\ndef outer(): return inner()", scope)
    return compiled(scope["outer"])


def test_an_interrupt_in_a_callback_from_llvm_arrives_and_compiling_can_be_tried_again(stop, monkeypatch):
    # LLVM calls a hook of Numba's through ctypes, and the hook reads this attribute.
    def interrupt(library):
        monkeypatch.undo()
        signal.raise_signal(stop)
        finished.append(library)
        return library._object_caching_enabled

    def on_hook(library):
        in_hook = sys._getframe(1).f_code.co_name == "_object_compiled_hook"
        return interrupt(library) if in_hook else vars(library).get("_object_caching_enabled", False)

    function, finished = uncached(), []
    store = lambda library, value: vars(library).update(_object_caching_enabled=value)  # noqa: E731
    monkeypatch.setattr(codegen.CodeLibrary, "_object_caching_enabled", property(on_hook, store))
    with pytest.raises(KeyboardInterrupt):
        function()
    assert finished
    assert function() == 5


def test_an_interrupt_stops_compiling_at_the_next_pass(stop):
    def interrupt_and_compile():
        with global_compiler_lock:
            signal.raise_signal(stop)
            reached.append("after the signal")
            function()
            reached.append("after compiling")

    function, reached = uncached(), []
    with pytest.raises(KeyboardInterrupt):
        interrupt_and_compile()
    assert reached == ["after the signal"]
    before = compile_clock.seconds
    assert function() == 5
    assert compile_clock.seconds > before


def test_an_interrupt_in_a_finaliser_arrives(python):
    program = """
import signal, time, gym_compiled
signal.signal(signal.SIGINT, signal.default_int_handler)
class Garbage:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)
try:
    Garbage()
    for _ in range(1000):
        time.sleep(0.01)
except KeyboardInterrupt:
    print("arrived")
"""
    result = python("-c", program)
    assert (result.stdout, result.stderr) == ("arrived\n", "")


def test_each_threads_clock_stops_only_for_its_own_compiling(monkeypatch):
    now, worked = [0.0], []
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])

    def work_then_wait_for_the_compiler():
        started = working_time()
        now[0] += 2
        with event.trigger_event("numba:compiler_lock"):
            now[0] += 30
        worked.append(working_time() - started)

    def compile_meanwhile():
        started = working_time()
        with global_compiler_lock:
            in_thread(work_then_wait_for_the_compiler)
        now[0] += 5
        worked.append(working_time() - started)

    def in_thread(function):
        thread = threading.Thread(target=function)
        thread.start()
        thread.join()

    started = working_time()
    in_thread(compile_meanwhile)
    assert [*worked, working_time() - started] == pytest.approx([2, 5, 37])
