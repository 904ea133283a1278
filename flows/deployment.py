"""A Prefect deployment that runs the flow on a schedule."""

import re
from dataclasses import replace

import prefect
from prefect import get_client
from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectNotFound
from prefect.schedules import Cron
from prefect.settings import get_current_settings
from prefect.types.entrypoint import EntrypointType
from pydantic import TypeAdapter

from flows.catalog_flow import upscale_catalog
from flows.prefect_server import check_configured
from pipeline.digest import digest
from pipeline.errors import UsageError
from pipeline.order import Order
from pipeline.storage import open_store


def make_deployment(
    order: Order, *, name: str | None, cron: str, timezone: str
) -> RunnerDeployment:
    if not get_current_settings().api.url:
        raise UsageError("a schedule needs a Prefect server: set PREFECT_API_URL")
    if name and (mark := re.search("[/%&<>]", name)):
        raise UsageError(f"--name: Prefect takes no {mark[0]} in a name")
    check_configured()
    # A run starts in a folder of Prefect's choosing, so paths are made whole.
    source, dest = (open_store(own).url().removesuffix("/") for own in (order.source, order.dest))
    parameters = TypeAdapter(Order).dump_python(
        replace(order, source=source, dest=dest), mode="json"
    )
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
