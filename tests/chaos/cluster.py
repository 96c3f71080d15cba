"""An evaluation on the tests' installation, and its faults. Only pods of that release are touched."""

import contextlib
import secrets
import signal

from everlearn_db import Store
from tests.chaos import study
from tests.chaos.subject import BrokenError, MissedError, Subject
from tests.cluster.airflow_api import Airflow
from tests.stages.ring_study import RING

_SMALL = {"cpu": 0.4, "memory": "300Mi"}
_SIGNAL = 'for p in /proc/[0-9]*; do grep -qa "ever[l]earn" $p/cmdline && kill -$0 ${p#/proc/} && echo sent; done'
# Process 1 ignores a SIGKILL from its own container, but not the kernel's for passing a limit.
_KILL_FIRST = "import resource; resource.prlimit(1, resource.RLIMIT_CPU, (1, 1))"
_KILLED = 128 + signal.SIGKILL


@contextlib.contextmanager
def start(lab, round, installation):
    team = "blue" if any(fault.kind == "airflow" for fault in round.faults) else "green"
    client, name = installation.client(team), f"chaos-{secrets.token_hex(4)}"
    client.submit("plodder", study.PLODDER, entry=study.agent_class(round))
    client.submit("ring", RING, world=True)
    # With the tag, nothing is reused from an earlier campaign.
    params = {"nap": study.NAP_SECONDS, "every": study.SEGMENT_STEPS, "tag": name}
    agent = {"submitted": "plodder", "resources": _SMALL, "params": params}
    text = study.write(lab, round, agent, {"submitted": "ring", "resources": _SMALL}, name)
    with contextlib.closing(Store(installation.store_url, team=team)) as store:
        evaluation = client.start(text=text).id
        try:
            yield ClusterRun(store, installation, name, evaluation)
        finally:
            store.evaluations.stop(evaluation, "cancelled", "its campaign has ended")


class ClusterRun(Subject):
    poll_seconds = 0.2

    def __init__(self, store, installation, name, evaluation):
        super().__init__(store)
        self.name, self._installation, self._evaluation = name, installation, evaluation
        self._own = f"everlearn/evaluation={evaluation}"

    def is_over(self):
        stages = self.store.evaluations.stages(self._evaluation)
        if failed := [f"{stage.name}: {stage.detail}" for stage in stages if stage.status in ("failed", "cancelled")]:
            raise BrokenError("; ".join(failed))
        return all(stage.status == "done" for stage in stages)

    def finish(self):
        super().finish()
        if self.store.evaluations.get(self._evaluation).driver == "airflow" and self._dag_run().wait() != "success":
            raise BrokenError(f"the DAG's run has failed: {self._dag_run().states()}")
        self.until(lambda: not self._objects("jobs,pods"), "its Jobs to go", outlasts=True)

    def signal_agents(self, number):
        return self._signal(self._pod("agent"), number)

    def do_agent(self, chance):
        return self._end("agent", chance)

    def do_world(self, chance):
        return self._end("world", chance)

    def do_runner(self, chance):
        return self._end("runner", chance)

    def do_service(self, chance):
        jobs, (pod,) = self._uids("jobs"), self._installation.pods("service")
        self._kubectl(pod, "delete", "--grace-period=1")
        with self._holding_the_agent():
            self._installation.wait_for("service")
            self.until(lambda: self.store.is_led("kubernetes"), "another scheduler")
        self.await_commit()
        if self._uids("jobs") != jobs:
            raise BrokenError("the new scheduler has not adopted the Jobs")
        return "its pod was deleted, and the next one adopted the Jobs"

    def do_airflow(self, chance):
        with self._holding_the_agent():
            self.until(lambda: "running" in self._container("airflow", "scheduler")["state"], "Airflow's scheduler")
            if (states := self._dag_run().states()).get("plan") != "success" or states.get("report"):
                raise MissedError
            status = self._crash("airflow", "scheduler", "python", "-c", _KILL_FIRST)
        if status != _KILLED:
            raise MissedError
        return "the scheduler was killed by SIGKILL in the middle of the DAG's run"

    def do_database(self, chance):
        runner, started = self._pod("runner"), self.sql("SELECT pg_postmaster_start_time()")
        before = self._kubectl(runner, "logs").stdout
        self._crash("database", "database", "pg_ctl", "stop", "--mode", "immediate")
        if self.sql("SELECT pg_postmaster_start_time()") == started:
            raise MissedError
        said = lambda: self._kubectl(runner, "logs").stdout.removeprefix(before)  # noqa: E731
        self.until(lambda: "waiting for the store" in said(), "the runner to say that it waits")
        return "the server stopped without a checkpoint and was started again, and the runner said that it waited"

    def do_cut(self, chance):
        if not (count := self._end_sessions(self._pod("runner"))):
            raise MissedError
        return f"the runner's {count} connections to the database were open, and were ended"

    def do_paused(self, chance):
        """As on a node that falls silent: its Job and its sessions are gone, but its process is still there."""
        pod = self._pod("runner")
        if not self._signal(pod, signal.SIGSTOP):
            raise MissedError
        try:
            self._end_sessions(pod)
            run = self.newest_run()
            job, space = pod["metadata"]["ownerReferences"][0]["name"], pod["metadata"]["namespace"]
            self._installation.kubectl("delete", "job", job, "--cascade=orphan", namespace=space)
            self.await_commit()
            before = self.commits_of(run)
            with self._holding_the_agent():
                if not self._signal(pod, signal.SIGCONT):
                    raise MissedError
                self.until(lambda: self._phase(pod) != "Running", "the runner that woke to stop")
            said = " ".join(self._kubectl(pod, "logs").stdout.split())
        finally:
            self._kubectl(pod, "delete", "--wait=false")
        if "Traceback" in said or not ("taken over" in said or "handed to another runner" in said):
            raise BrokenError(f"the runner that woke said: {said[-1500:]}")
        if self.commits_of(run) != before:
            raise BrokenError("a runner that was replaced has played on")
        return "it woke after another had committed, said that it was replaced, and stopped"

    def _end(self, role, chance):
        pod, is_deleted = self._pod(role), chance.random() < 0.5
        if is_deleted:
            if self._kubectl(pod, "delete", "--wait=false").returncode:
                raise MissedError
        else:
            self._signal(pod, signal.SIGKILL)  # whose answer may go with the container
        self.until(lambda: self._phase(pod) != "Running", f"the {role}'s pod to end")
        if self._batch().status == "done":
            raise MissedError  # it has ended with its work
        return "its pod was running, and " + ("was deleted" if is_deleted else "ended by SIGKILL")

    def _crash(self, component, container, *command):
        """Gives the status with which the command has made a container end."""
        alive = self._container(component, container)["containerID"]
        self._installation.exec(component, *command, container=container, check=False)

        def ending():
            status = self._container(component, container)
            ends = (status[state].get("terminated", {}) for state in ("state", "lastState"))
            return next((end for end in ends if end.get("containerID") == alive), None)

        return self.until(ending, f"the {container} to end", outlasts=True)["exitCode"]

    @contextlib.contextmanager
    def _holding_the_agent(self):
        """Or the run might be over before something slow is."""
        self._signal(pod := self._pod("agent"), signal.SIGSTOP)
        try:
            yield
        finally:
            self._signal(pod, signal.SIGCONT)

    def _end_sessions(self, pod):
        theirs = "FROM pg_stat_activity WHERE datname = current_database() AND host(client_addr) = :address"
        return sum(
            row[0] for row in self.sql(f"SELECT pg_terminate_backend(pid) {theirs}", address=pod["status"]["podIP"])
        )

    def _batch(self):
        (batch,) = (stage for stage in self.store.evaluations.stages(self._evaluation) if stage.kind == "batch")
        return batch

    def _pod(self, role):
        """That of the batch's present launch."""
        for pod in self._installation.pods(role, self._own, f"everlearn/launch={self._batch().launch}"):
            if pod["status"]["phase"] == "Running" and "deletionTimestamp" not in pod["metadata"]:
                return pod
        raise MissedError

    def _signal(self, pod, number):
        return "sent" in self._kubectl(pod, "exec", "--", "sh", "-c", _SIGNAL, int(number)).stdout

    def _phase(self, pod):
        """Empty once it is gone."""
        return self._kubectl(pod, "get", "-o=jsonpath={.status.phase}").stdout

    def _kubectl(self, pod, verb, *arguments):
        name, space = pod["metadata"]["name"], pod["metadata"]["namespace"]
        return self._installation.kubectl(verb, f"pod/{name}", *arguments, namespace=space, check=False)

    def _container(self, component, name):
        (pod,) = self._installation.pods(component)
        return next(status for status in pod["status"]["containerStatuses"] if status["name"] == name)

    def _objects(self, kinds):
        spaces = (self._installation.runners_namespace, self._installation.agents_namespace)
        return [each for space in spaces for each in self._installation.objects(kinds, self._own, space)]

    def _uids(self, kinds):
        return {each["metadata"]["uid"] for each in self._objects(kinds)}

    def _dag_run(self):
        airflow = Airflow(self._installation.airflow_url, self._installation.airflow_password())
        run = airflow.run_with(evaluation=self._evaluation)
        if run.id != self.store.evaluations.get(self._evaluation).dag_run:
            raise BrokenError(f"the evaluation doesn't name its DAG's run, {run.id}")
        return run
