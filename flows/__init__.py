"""Scheduling: the Prefect flow, its pool of Ray actors, and the services that they need."""

from flows.environment import stay_quiet

stay_quiet()
