"""The processes that a launcher has started on this machine."""

from contextlib import suppress

import psutil


class Family:
    def __init__(self, launcher: psutil.Popen) -> None:
        self.launcher = launcher
        self.descendants: set[psutil.Process] = set()

    def note(self) -> None:
        """Remember the launcher's descendants while they can still be found through it."""
        with suppress(psutil.Error):
            self.descendants.update(self.launcher.children(recursive=True))

    def kill(self) -> None:
        """End the launcher and all descendants that were noted, or that it has by now."""
        self.note()
        for process in [*self.descendants, self.launcher]:
            with suppress(psutil.Error):
                process.kill()
        self.launcher.wait()
