"""The pools that a run needs, and what becomes of them on another fleet."""

from collections.abc import Collection, Sequence

from msgspec import Struct

from shunter.fleet.fleets import Fleet
from shunter.fleet.pools import pool_of, runner_in
from shunter.fleet.routing import is_routing_job
from shunter.results import facts
from shunter.workflows import Job

ANY_RUN_ID = 9_876_543_210  # for expanding a workflow whose labels hold the run's id


class Needs(Struct, frozen=True, omit_defaults=True):
    source: str  # the names of fleets
    target: str
    ref: str  # where the workflow files were read
    # Each pool on the source, with the pools that its jobs have on the target.
    labels: dict[str, tuple[str, ...]] = {}
    groups: dict[str, str] = {}  # the runner group on the source, by job name
    # By name, the jobs that leave a pool which others use on the target.
    leaving: dict[str, str] = {}
    partial: bool = False  # the files do not show every job's runner

    @property
    def differs(self) -> bool:
        """Whether any job may get another runner on the target."""
        return self.partial or any(others != (pool,) for pool, others in self.labels.items())

    def group_of(self, job: facts.Job) -> str:
        """The group that a job asks for, which GitHub does not tell while it is queued."""
        if job.name in self.groups or not self.groups:
            return self.groups.get(job.name, "")
        labels = pool_of(job.labels, run_id=job.run_id)
        alike = {
            each.group for each in map(runner_in, self.labels) if pool_of(each.labels) == labels
        }
        return alike.pop() if len(alike) == 1 else ""


class Transfer(Struct, frozen=True):
    """`Needs` with its two fleets, which are not stored."""

    needs: Needs
    source: Fleet
    target: Fleet

    def on_target(self, pool: str) -> tuple[str, ...]:
        """A pool that the files do not show, as a script gives it, is judged by its name."""
        return self.needs.labels.get(pool) or self.source.counterparts(pool, self.target)

    def changes(self, pool: str) -> bool:
        return pool not in self.on_target(pool)

    def is_on_source(self, job: facts.Job) -> bool:
        """Whether the job's runner shows that its run is not on the target."""
        pool = job_pool(job, self.needs)
        if any(pool in pools for pools in self.needs.labels.values()):
            return self.needs.leaving.get(job.name) == pool
        return bool(pool) and self.changes(pool)

    def replacements(self, further: Collection[str] = ()) -> set[str]:
        """The pools that only the target fleet would bring in."""
        pools = {*self.needs.labels, *further}
        return {new for pool in pools for new in self.on_target(pool) if new != pool}


def compare(
    source: str, target: str, ref: str, on_source: Sequence[Job], on_target: Sequence[Job]
) -> Needs:
    """Compare two expansions of one workflow, job by job."""
    on_source, on_target = _without_routing(on_source), _without_routing(on_target)
    sources, targets = _known_pools(on_source), _known_pools(on_target)
    pairs: dict[str, set[str]] = {}
    for key, pool in sources.items():
        pairs.setdefault(pool, set()).update([targets[key]] if key in targets else [])
    shared = set(sources.values()) & set(targets.values())
    running = {job.key for job in (*on_source, *on_target) if not job.skipped}
    return Needs(
        source,
        target,
        ref,
        labels={pool: tuple(sorted(others)) for pool, others in pairs.items()},
        groups={
            job.name: job.runner_group
            for job in on_source
            if job.runner_group and job.key in sources
        },
        leaving={
            job.name: pool
            for job in on_source
            if (pool := sources.get(job.key, "")) in shared and targets.get(job.key, pool) != pool
        },
        partial=not running or not running <= sources.keys() & targets.keys(),
    )


def job_pool(job: facts.Job, needs: Needs | None) -> str:
    return pool_of(job.labels, needs.group_of(job) if needs else "", job.run_id)


def _without_routing(jobs: Sequence[Job]) -> list[Job]:
    return [job for job in jobs if not is_routing_job(job.name)]


def _known_pools(jobs: Sequence[Job]) -> dict[str, str]:
    pools = {job.key: pool_of(job.runner, job.runner_group, ANY_RUN_ID) for job in jobs}
    return {key: pool for key, pool in pools.items() if pool and "${{" not in pool}
