"""The two reasons for which a reference gives no tolerance."""


class NotFinite(Exception):
    """The reference itself overflows on these inputs, or its arithmetic is invalid."""


class CannotJudge(Exception):
    """The reference is random, or does something whose rounding errors are unknown."""
