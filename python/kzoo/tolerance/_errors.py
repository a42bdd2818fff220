"""The two reasons for which a reference gives no tolerance."""


class NotFinite(Exception):
    """The reference itself is not finite on these inputs."""


class CannotJudge(Exception):
    """The reference is random, or does something whose rounding errors are unknown."""
