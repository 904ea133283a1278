"""Servers on loopback, to run upreel against and to break."""

from flows.environment import keep_ray_on_loopback

keep_ray_on_loopback()
