"""Servers on loopback, to run upreel against and to break."""
