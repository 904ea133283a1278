"""A count that rises while this process gets on with its work, so that a stall can be seen."""

beats = 0


def beat() -> None:
    global beats
    beats += 1
