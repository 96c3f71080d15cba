"""Has Everlearn end abandoned evaluations, sweep up dead attempts, and prune transitions and snapshots that expired."""

from datetime import timedelta

from airflow.sdk import DAG

from everlearn_sdk.airflow import MaintainOperator

with DAG(
    "maintain",
    description="Prune and sweep Everlearn's store",
    doc_md=__doc__,
    tags=["everlearn"],
    schedule="@hourly",
    catchup=False,
    is_paused_upon_creation=False,
    max_active_runs=1,
):
    MaintainOperator(task_id="maintain", retries=1, retry_delay=timedelta(minutes=5))
