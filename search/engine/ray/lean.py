"""A Ray of the search's own starts and ends sooner without the parts that the search never uses.

Ray has no options for these, so its own functions are replaced for a while. That is one reason why
tripletune depends on a single minor release of Ray.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch


@contextmanager
def lean_start(meanwhile: Callable[[], object] = lambda: None) -> Iterator[None]:
    """Let a node of Ray start no autoscaler, web server, metrics or forwarding of workers' logs.

    `meanwhile` is called when this process would only wait for those that it has started.
    """
    from ray._private import utils
    from ray._private.node import Node

    start_raylet = Node.start_raylet

    def start_and_go_on(*arguments: Any, **options: Any) -> None:
        with patch.object(utils, "get_dashboard_dependency_error", ImportError):
            start_raylet(*arguments, **options)
        meanwhile()

    unused = ("start_monitor", "start_api_server", "start_log_monitor")
    replacements: Any = dict.fromkeys(unused, lambda *arguments, **options: None)
    with patch.multiple(Node, start_raylet=start_and_go_on, **replacements):
        yield
