"""The queue of a shared installation: each request to run a study is an evaluation, made of stages.

    describe (one for each agent) -> plan -> batch (of one agent's lifetimes) -> adaptation, lifelong -> report

A stage is `held` until it is released, `queued` until its Jobs run, then `running`, and ends as `done`, `failed`,
`cancelled` or, for a batch at its study's cap of tokens, `paused`. Those up to the plan are released as their turn
comes, and so are the others unless Airflow drives them.
"""

from everlearn_db.evaluations.moves import check_launch
from everlearn_db.evaluations.queue import Evaluations
from everlearn_db.evaluations.records import ANALYSES, ENDED, Batch, Evaluation, Request, Stage

__all__ = ["ANALYSES", "ENDED", "Batch", "Evaluation", "Evaluations", "Request", "Stage", "check_launch"]
