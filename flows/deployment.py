"""A Prefect deployment that runs the flow on a schedule."""

import re
from typing import Any

import prefect
from prefect import get_client
from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectNotFound
from prefect.schedules import Cron
from prefect.settings import get_current_settings
from prefect.types.entrypoint import EntrypointType

from flows.catalog_flow import upscale_catalog
from flows.prefect_server import check_configured
from pipeline.compute import Compute
from pipeline.digest import digest
from pipeline.errors import UsageError
from pipeline.selection import Selection
from pipeline.settings import Settings
from pipeline.storage import open_store


def make_deployment(
    source: str,
    dest: str,
    settings: Settings,
    compute: Compute,
    selection: Selection,
    overwrite: bool,
    *,
    name: str | None,
    cron: str,
    timezone: str,
) -> RunnerDeployment:
    if not get_current_settings().api.url:
        raise UsageError("a schedule needs a Prefect server: set PREFECT_API_URL")
    if name and (mark := re.search("[/%&<>]", name)):
        raise UsageError(f"--name: Prefect takes no {mark[0]} in a name")
    check_configured()
    # A run starts in a folder of Prefect's choosing, so paths are made whole.
    source, dest = (open_store(place).url().removesuffix("/") for place in (source, dest))
    models = {"settings": settings, "compute": compute, "selection": selection}
    parameters: dict[str, Any] = {"source": source, "dest": dest, "overwrite": overwrite}
    parameters |= {key: model.model_dump(mode="json") for key, model in models.items()}
    try:
        return RunnerDeployment.from_flow(
            upscale_catalog,
            name=name or _name_for(source, dest),
            schedule=Cron(cron, timezone=timezone),
            parameters=parameters,
            # A run that falls due during the last is dropped: the next will find its titles.
            concurrency_limit=ConcurrencyLimitConfig(
                limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW
            ),
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
    except ValueError as error:
        raise UsageError(str(error)) from error


def _name_for(source: str, dest: str) -> str:
    """So that deploying another catalog does not replace this one."""
    last = re.sub(r"\W+", "-", source.rpartition("/")[2])
    return f"{last}-{digest(source, dest)[:6]}"


def serve(deployment: RunnerDeployment) -> None:
    """Until this process is stopped, which pauses the schedule."""
    prefect.serve(deployment, print_starting_message=False)


def put_on_work_pool(deployment: RunnerDeployment, work_pool: str) -> None:
    """Its workers need upreel installed, as they would any library."""
    with get_client(sync_client=True) as client:
        try:
            client.read_work_pool(work_pool)
        except ObjectNotFound as error:
            raise UsageError(f"--work-pool {work_pool}: Prefect has no such pool") from error
    deployment.apply(work_pool_name=work_pool)
