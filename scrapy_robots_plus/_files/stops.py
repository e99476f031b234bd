"""Who may stop the download of a file: we do at the size cap, and the user's handlers never."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from scrapy import Request, signals
from scrapy.exceptions import StopDownload
from scrapy.signalmanager import SignalManager

from .._requests.kinds import ROBOTS_FETCH

_MAY_STOP = (signals.headers_received, signals.bytes_received)


class Stops:
    def __init__(self, manager: SignalManager) -> None:
        self._manager: Any = manager
        self._send = manager.send_catch_log
        self._downloads = 0

    @contextmanager
    def downloading(self) -> Iterator[None]:
        """In place only meanwhile, since it has a cost for every page."""
        if not self._downloads:
            self._send = self._manager.send_catch_log
            self._manager.send_catch_log = self._send_for_files
            self._manager.connect(self._measure, signals.bytes_received)
        self._downloads += 1
        try:
            yield
        finally:
            self._downloads -= 1
            if not self._downloads:
                self._manager.disconnect(self._measure, signals.bytes_received)
                self._manager.send_catch_log = self._send

    def _send_for_files(self, signal: object, **arguments: Any) -> list[tuple[Any, Any]]:
        """Every handler hears of a file, but the HTTP client sees only our result."""
        results = self._send(signal, **arguments)
        request = arguments.get("request") if signal in _MAY_STOP else None
        if request and ROBOTS_FETCH in request.meta:
            return [result for result in results if result[0] == self._measure]
        return results

    def _measure(self, data: bytes, request: Request) -> None:
        if (hop := request.meta.get(ROBOTS_FETCH)) and hop.meter.is_full_after(data):
            raise StopDownload(fail=False)
