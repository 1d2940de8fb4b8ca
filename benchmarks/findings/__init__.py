"""Whether the report's findings are true: in simulated studies, and on the real sets."""
