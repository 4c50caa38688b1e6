import copy
import json
import os
import pickle
import signal
import tracemalloc

import numpy as np
import pytest
import safetensors.numpy
from numpy.testing import assert_array_equal

import thalweg
from guards import guarded
from reference import parameters, random_target
from thalweg import FNN, losses
from thalweg._format import container


@pytest.fixture
def saved(tmp_path, data):
    net = FNN([3, 4, 2], loss=losses.Huber(0.5), random_state=0)
    net.fit(*data, epochs=2, validation_fraction=0.2)
    net.save(tmp_path / "net.thalweg")
    return tmp_path / "net.thalweg"


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "loss", [*losses.LOSSES, losses.Quantile([0.2, 0.6]), losses.CrossEntropy(0.1)], ids=str
)
def test_save_load_and_go_on_equals_one_run(tmp_path, data, rng, loss, dtype):
    settings = {"activation": "gelu", "weight_decay": np.float32(0.01), "dropout": 0.1, "dtype": dtype}
    whole, net = (FNN([3, 5, 6], loss=loss, random_state=1, **settings) for _ in range(2))
    x, y = data[0], random_target(net.objective, 50, 6, rng)
    whole.fit(x, y, epochs=5)
    net.fit(x, y, epochs=2)
    net.save(str(tmp_path / "net"))
    loaded = thalweg.load(tmp_path / "net")
    assert (loaded.objective, loaded.history, str(loaded)) == (net.objective, net.history, str(net))
    assert_array_equal(loaded.infer(x), net.infer(x), strict=True)
    loaded.fit(x, y, epochs=3)
    assert_array_equal(parameters(loaded), parameters(whole))


def test_an_untrained_network_is_plain_safetensors(tmp_path):
    net = FNN([3, 2], precision="bfloat16")
    net.save(tmp_path / "net")
    assert_array_equal(safetensors.numpy.load_file(tmp_path / "net")["weights.0"], net.weights[0])
    assert str(thalweg.load(tmp_path / "net")) == str(net)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no modes, and a link needs a privilege")
def test_saving_again_gives_the_same_bytes_through_a_link_and_keeps_the_mode(saved):
    before, link = saved.read_bytes(), saved.with_name("link")
    link.symlink_to(saved)
    saved.chmod(0o600)
    thalweg.load(link).save(link)
    assert (saved.read_bytes(), link.is_symlink(), saved.stat().st_mode & 0o777) == (before, True, 0o600)


def test_bad_paths_are_named(saved):
    with pytest.raises(FileNotFoundError, match="missing"):
        thalweg.load(saved.with_name("missing"))
    for path in (saved.with_name("missing") / "inside", saved / "inside"):
        with pytest.raises(OSError, match="inside"):
            FNN([1, 1]).save(path)


def test_a_file_cut_anywhere_is_refused(saved):
    whole = saved.read_bytes()
    for length in [*range(0, len(whole), 37), len(whole) - 1]:
        saved.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="cut short"):
            thalweg.load(saved)


def test_a_file_altered_anywhere_is_refused(saved):
    whole = saved.read_bytes()
    for at in range(0, len(whole), 3):
        saved.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        with pytest.raises(ValueError, match=r"not a thalweg model|checksum|Upgrade"):
            thalweg.load(saved)


@pytest.mark.parametrize("dtype", ["I32", "BF16", "F8_E4M3"])
def test_a_tensor_of_another_type_is_refused(saved, dtype):
    import onnx  # noqa: F401  It teaches NumPy bfloat16, and the tensor then loads.

    whole = saved.read_bytes()
    end = 8 + int.from_bytes(whole[:8], "little")
    header = json.loads(whole[8:end])
    header["biases.0"].update(dtype=dtype, shape=[{"I32": 4, "BF16": 8, "F8_E4M3": 16}[dtype]])
    text = json.dumps(header).encode()
    saved.write_bytes(len(text).to_bytes(8, "little") + text + whole[end:])
    with pytest.raises(ValueError, match=r"not a thalweg model|checksum"):
        thalweg.load(saved)


def test_foreign_files_are_refused(saved):
    for content in (pickle.dumps(FNN([1, 1])), safetensors.numpy.save({"weights.0": np.ones(3)})):
        saved.write_bytes(content)
        with pytest.raises(ValueError, match="not a thalweg model"):
            thalweg.load(saved)


def test_a_newer_format_asks_for_an_upgrade(saved, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(container, "FORMAT_VERSION", 99)
        FNN([1, 1]).save(saved)
    with pytest.raises(ValueError, match=r"format 99.*Upgrade"):
        thalweg.load(saved)


@pytest.mark.parametrize("sizes", [[3, 5, 2], [3, 4, 2, 2], [30_000, 30_000, 2], [3, 2**40, 2]])
def test_sizes_that_lie_are_refused_before_allocating(saved, sizes):
    kind, contents = container.read(saved)
    contents.settings["state"]["architecture"]["sizes"] = sizes
    container.write(saved, kind, contents)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="does not describe a model"):
            thalweg.load(saved)
        assert tracemalloc.get_traced_memory()[1] < 2**22
    finally:
        tracemalloc.stop()


def places(node, path=()):
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield (*path, key)
            yield from places(node[key], (*path, key))


def test_any_value_anywhere_in_the_metadata_is_refused_or_gives_a_working_network(saved, data, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    kind, (settings, tensors) = container.read(saved)
    outcomes = set()
    for *parents, key in places(settings):
        for value in (
            ...,
            None,
            True,
            -1,
            0,
            2**63,
            10**400,
            0.5,
            np.nan,
            "",
            "adam",
            [],
            [1],
            {"direct": 3},
        ):
            node = changed = copy.deepcopy(settings)
            for parent in parents:
                node = node[parent]
            node[key] = value
            if value is ...:
                del node[key]
            container.write(saved, kind, container.Contents(changed, tensors))
            with guarded():
                try:
                    net = thalweg.load(saved)
                except ValueError as error:
                    outcomes.add(str(error).startswith(f"{saved} does not describe a model"))
                    continue
                assert repr(net.history)
                prediction = net.infer(data[0])
                if net.weight_decay < 1e9:
                    assert net.fit(data[0], prediction, epochs=1).stopped == "epochs"
    assert outcomes == {True}


@pytest.mark.skipif(os.name == "nt", reason="Windows has no limit on a file's size")
@pytest.mark.parametrize("killed", [False, True])
def test_a_full_disk_or_a_kill_while_saving_leaves_the_old_file(saved, python, killed):
    before = saved.read_bytes()
    code = f"""
        import resource, signal, thalweg
        net = thalweg.FNN([300, 300])
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if {killed} else signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
        try:
            net.save("net.thalweg")
        except OSError as error:
            print(error.filename)
    """
    assert python(code, status=-signal.SIGXFSZ * killed) == ("" if killed else "net.thalweg")
    assert saved.read_bytes() == before
    assert killed or list(saved.parent.iterdir()) == [saved]


@pytest.mark.skipif(os.name != "nt", reason="only Windows cannot replace an open file")
def test_saving_over_a_file_that_is_open_leaves_it_whole(saved):
    before = saved.read_bytes()
    with saved.open("rb"), pytest.raises(PermissionError, match=saved.name):
        FNN([1, 1]).save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]
    FNN([1, 1]).save(saved)
    assert thalweg.load(saved).parameter_count == 2


@pytest.mark.skipif(os.name == "nt", reason="Windows has no /dev/stdout")
def test_a_pipe_is_written_to_and_not_replaced(python):
    assert (
        python("from thalweg._base.atomic import write_atomically; write_atomically('/dev/stdout', b'model')")
        == "model"
    )
