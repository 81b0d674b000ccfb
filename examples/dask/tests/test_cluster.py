"""Both joins on worker processes that this test starts, and kills."""

import contextlib
import os
import signal

import dask
import pytest
import race
from distributed import Client, WorkerPlugin
from frames import assert_same_result, random_frame
from joinery_dask import broadcast_join, shuffle_join


class StopOneWorker(WorkerPlugin):
    """The first worker to start its second task of a join dies on the spot, with all the data that it holds."""

    name = "stop-one-worker"

    def __init__(self, marker):
        self.marker = marker
        self.started = 0

    def transition(self, key, start, finish, **details):
        if finish != "executing" or not str(key).startswith("_join_"):
            return
        self.started += 1
        if self.started == 2:
            with contextlib.suppress(FileExistsError):
                self.marker.touch(exist_ok=False)
                os.kill(os.getpid(), signal.SIGKILL)


@pytest.fixture(scope="module")
def client():
    # By default a cluster drops a killed worker that takes over 15 seconds to start again, as on a busy machine.
    patience = dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"})
    with patience, race.local_cluster(2) as cluster, Client(cluster) as client:
        yield client


def test_the_race_takes_a_schedulers_address(client, capsys):
    race.main(["--scheduler", client.scheduler.address, "--rows=20000", "--partitions=3", "--rounds=1"])
    assert capsys.readouterr().out.count("the same from each") == 2


@pytest.mark.parametrize("join", [shuffle_join, broadcast_join])
def test_a_worker_dies_in_the_middle_of_a_join(client, join, tmp_path):
    types = {"k": "Int64", "text": "object strings", "kind": "unknown category"}
    left, right = random_frame(1, types, 300, 6, "a"), random_frame(2, types, 30, 3, "b")
    left = left[left["k"].fillna(1) != 0]  # so that some right rows have no match
    client.wait_for_workers(2, timeout=200)
    client.register_plugin(StopOneWorker(tmp_path / "died"))
    found = join(left, right, ["k", "text"], "outer").persist()
    assert_same_result(found, left.merge(right, "outer", ["k", "text"], shuffle_method="tasks"))
    assert (tmp_path / "died").exists()
