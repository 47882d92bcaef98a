"""The processes that a launcher has started on this machine."""

from contextlib import suppress

import psutil

TERMINATE_SECONDS = 3.0


class ProcessTree:
    def __init__(self, launcher: psutil.Popen) -> None:
        self._launcher = launcher
        self.descendants: set[psutil.Process] = set()

    def remember(self) -> None:
        """Note the launcher's descendants while they can still be found through it."""
        with suppress(psutil.Error):
            self.descendants.update(self._launcher.children(recursive=True))

    def end(self, *, ask_first: bool) -> None:
        """Kill the launcher and all descendants that it had or has; with `ask_first`, after a SIGTERM and a wait."""
        self.remember()
        try:
            if ask_first and self._launcher.poll() is None:
                with suppress(psutil.Error):
                    self._launcher.terminate()
                    self._launcher.wait(TERMINATE_SECONDS)
                self.remember()
        finally:
            for process in [*self.descendants, self._launcher]:
                with suppress(psutil.Error):
                    process.kill()
            self._launcher.wait()
