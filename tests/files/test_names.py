import socket

from twisted.internet.error import DNSLookupError

from scrapy_robots_plus._files.names import Names

from ..simulation.clock import SimulatedClock


def is_dead(names, url, error=None):
    error = error or DNSLookupError()
    names.failed(url, error)
    return names.is_dead(url, error)


def test_another_host_must_have_answered_lately():
    names = Names(clock := SimulatedClock())
    assert not is_dead(names, "a")
    names.answered()
    assert is_dead(names, "a")
    clock.call_later(61, lambda: None)
    clock.run(until=lambda: False, seconds=62)
    assert not is_dead(names, "a")


def test_a_failure_that_is_known_to_be_temporary_is_an_outage():
    names, error = Names(SimulatedClock()), DNSLookupError()
    error.__cause__ = socket.gaierror(socket.EAI_AGAIN, "Temporary failure")
    names.answered()
    assert not is_dead(names, "a", error)


def test_a_long_run_of_failed_names_is_the_resolvers():
    names = Names(SimulatedClock())
    names.answered()
    assert sum(is_dead(names, str(number)) for number in range(80)) == 50
    names.answered()  # a host whose address may only be in a cache
    assert not is_dead(names, "79")
    names.answered(is_new_host=True)
    assert is_dead(names, "79")


def test_a_name_that_has_been_found_since_is_not_dead():
    names = Names(SimulatedClock())
    names.answered()
    assert is_dead(names, "a")
    assert not is_dead(names, "a", ConnectionRefusedError())


def test_a_name_that_the_resolver_says_is_unknown_is_dead():
    names, error = Names(SimulatedClock()), DNSLookupError()
    error.__cause__ = socket.gaierror(socket.EAI_NONAME, "Name or service not known")
    names.answered()
    assert is_dead(names, "a", error)
